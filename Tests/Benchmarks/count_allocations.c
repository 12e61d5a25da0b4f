// For LD_PRELOAD: counts heap allocations by the library that asks for them. The counts are 64-bit integers in the
// file that ALLOCATION_COUNTS names, in the order of `enum caller`. A statically linked Swift runtime still takes its
// memory from the C library, so it is seen too.
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum caller { OWN, OPENSSL, NGHTTP2, CALLERS };
enum { MOST_RANGES = 16 };

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static _Atomic uint64_t *counts;
static struct range {
  uintptr_t start, length;
  enum caller caller;
} ranges[MOST_RANGES];
static int range_count;

static int note_code_of(struct dl_phdr_info *library, size_t size, void *unused) {
  const char *name = library->dlpi_name;
  enum caller caller = strstr(name, "/libssl.") || strstr(name, "/libcrypto.") ? OPENSSL
                       : strstr(name, "/libnghttp2.")                          ? NGHTTP2
                                                                               : OWN;
  for (int index = 0; caller != OWN && index < library->dlpi_phnum && range_count < MOST_RANGES; index++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[index];
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
      ranges[range_count++] = (struct range){library->dlpi_addr + segment->p_vaddr, segment->p_memsz, caller};
  }
  return 0;
}

__attribute__((constructor)) static void start(void) {
  const char *path = getenv("ALLOCATION_COUNTS");
  int file = path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
  if (file < 0 || ftruncate(file, CALLERS * sizeof *counts)) abort();
  void *mapped = mmap(NULL, CALLERS * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) abort();
  close(file);
  dl_iterate_phdr(note_code_of, NULL);
  counts = mapped;
}

static void count_call_from(void *address) {
  enum caller caller = OWN;
  for (int index = 0; index < range_count; index++)
    if ((uintptr_t)address - ranges[index].start < ranges[index].length) caller = ranges[index].caller;
  if (counts) atomic_fetch_add_explicit(&counts[caller], 1, memory_order_relaxed);
}

#define COUNTED(call) (count_call_from(__builtin_return_address(0)), call)

void *malloc(size_t size) { return COUNTED(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return COUNTED(__libc_calloc(count, size)); }
void *realloc(void *memory, size_t size) { return COUNTED(__libc_realloc(memory, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return COUNTED(__libc_memalign(alignment, size)); }

int posix_memalign(void **memory, size_t alignment, size_t size) {
  return (*memory = COUNTED(__libc_memalign(alignment, size))) ? 0 : ENOMEM;
}
