// NVTX loads this as it would a profiler, if NVTX_INJECTION64_PATH names it. It prints each range, with its domain.

#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstring>

namespace {

nvtxDomainHandle_t create_domain(const char* name) { return reinterpret_cast<nvtxDomainHandle_t>(strdup(name)); }

int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  return std::printf("<%s: %s", reinterpret_cast<const char*>(domain), event->message.ascii);
}

int pop(nvtxDomainHandle_t /*domain*/) { return std::printf(">"); }

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t tables) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(tables(NVTX_ETID_CALLBACKS));
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}
