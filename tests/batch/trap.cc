// A stand-in for an op library, which stops a worker inside the native call. Files beside it say how.
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace {

char path[4096];

const char* Beside(const char* suffix) {
  Dl_info library;
  dladdr(path, &library);
  snprintf(path, sizeof path, "%s.%s", library.dli_fname, suffix);
  return path;
}

__attribute__((constructor)) void Spring() {
  FILE* visitors = fopen(Beside("visitors"), "a");
  fprintf(visitors, "%d\n", getpid());
  fclose(visitors);
  while (access(Beside("hold"), F_OK) == 0) usleep(10'000);
  if (access(Beside("crash"), F_OK) != 0) return;
  const rlimit no_core_file = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  fputs("last words\n", stderr);
  abort();
}

}  // namespace
