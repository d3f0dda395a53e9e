// The program behind tilery_export_kernels(). It takes FOLDER NAME TARGET..., and writes NAME.tilery, and NAME.cpp,
// which embeds the same bytes.

#include <exception>
#include <fstream>
#include <iostream>
#include <string>

#include <tilery/exporter.hpp>

/// The user's.
void export_kernels(tilery::Exporter& exporter);

namespace {

std::string as_literal(const std::string& bytes) {
  std::string text = "\"";
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte <= '~' && c != '"' && c != '\\' && c != '?') {
      text += c;
      continue;
    }
    text += '\\';
    for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + (byte >> shift & 7));
    if (c == '\n') text += "\"\n\"";
  }
  return text + '"';
}

std::string embedding(const std::string& name, const std::string& bytes) {
  return "#include \"" + name + ".hpp\"\n\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\n" +
         "const tilery::KernelFile& " + name + "() {\n  static const auto file = tilery::KernelFile::from_bytes({\n" +
         as_literal(bytes) + ", " + std::to_string(bytes.size()) + "});\n  return file;\n}\n";
}

void write(const std::string& path, const std::string& bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) throw tilery::Error("cannot write " + path);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw tilery::Error("give a folder, a name and at least one target");
  tilery::Exporter exporter(std::vector<std::string>(argv + 3, argv + argc));
  export_kernels(exporter);
  const std::string bytes = exporter.bytes();
  const std::string stem = std::string(argv[1]) + '/' + argv[2];
  write(stem + ".tilery", bytes);
  write(stem + ".cpp", embedding(argv[2], bytes));
} catch (const std::exception& error) {
  std::cerr << "error: cannot export the kernels: " << error.what() << '\n';
  return 1;
}
