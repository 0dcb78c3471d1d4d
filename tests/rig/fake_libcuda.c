/* Stands in for the few calls of NVIDIA's driver that the GPU check makes, with the signatures and error
   numbers of cuda.h. The last byte of each UUID is in DEVICES, in CUDA's order: the fastest first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const unsigned char all[] = {DEVICES};
static unsigned char shown[sizeof all];
static int count;

int cuInit(unsigned int flags) {
  const char *word = getenv("CUDA_VISIBLE_DEVICES");
  for (unsigned at = 0; at < sizeof all; at++) {
    char index[8], end[16];
    sprintf(index, "%u", at);
    sprintf(end, "-%012x", all[at]);
    if (IGNORES_VARIABLE || !word || !strcmp(word, index) || strstr(word, end)) shown[count++] = all[at];
  }
  return flags ? 1 : count ? 0 : 100;
}
int cuDeviceGetCount(int *found) { *found = count; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return ordinal < count ? 0 : 101; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, 0, 16); uuid[15] = shown[device]; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = shown + device; return CONTEXT; }
int cuGetErrorString(int error, const char **text) {
  *text = error == 100 ? "no CUDA-capable device is detected" : "CUDA-capable device(s) is/are busy or unavailable";
  return 0;
}
