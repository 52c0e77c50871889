/* A profiler for NVTX_INJECTION64_PATH, which prints each range as it starts and as it ends. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static int push(const char* name) { return printf("push %s\n", name) < 0 ? -1 : 0; }
static int pop(void) { return puts("pop") < 0 ? -1 : 0; }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_for) {
  const NvtxExportTableCallbacks* callbacks = table_for(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable functions = NULL;
  unsigned count = 0;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &functions, &count)) return 0;
  *functions[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
  *functions[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
  return 1;
}
