// Linked into the sanitized builds. The options are compiled in because tests start the binary with an empty
// environment. Reports go to files under REPORTS, so none is lost with a process whose status no test looks at.
#include <stdint.h>

// Returning memory on a timer reads the clock inside malloc, and libfaketime calls malloc to read the clock.
#define OPTIONS                                                                                     \
  "log_path=" REPORTS "/report:handle_sigill=1:handle_abort=1:external_symbolizer_path=" SYMBOLIZER \
  ":allocator_release_to_os_interval_ms=-1"

#if __has_feature(address_sanitizer)

// The quarantine is small enough for the tests that bound the gateway's memory.
// Swift keeps tags in pointers, so the leak check takes live objects for lost ones.
const char *__asan_default_options(void) { return OPTIONS ":quarantine_size_mb=8:detect_leaks=0"; }

#else

#include <sanitizer/tsan_interface.h>

const char *__tsan_default_options(void) { return OPTIONS; }

// A Mutex that has to wait changes hands inside the Swift runtime, where ThreadSanitizer cannot see it. The linker
// sends those two calls through here, so that it is told what the lock orders and no report has to be suppressed.
#define SWIFT __attribute__((swiftcall))
#define SELF __attribute__((swift_context))

SWIFT void lock(uint32_t thread, SELF void *mutex) __asm__("__real_" LOCK);
SWIFT void unlock(SELF void *mutex) __asm__("__real_" UNLOCK);
SWIFT void seen_lock(uint32_t thread, SELF void *mutex) __asm__("__wrap_" LOCK);
SWIFT void seen_unlock(SELF void *mutex) __asm__("__wrap_" UNLOCK);

SWIFT void seen_lock(uint32_t thread, SELF void *mutex) {
  lock(thread, mutex);
  __tsan_acquire(mutex);
}

SWIFT void seen_unlock(SELF void *mutex) {
  __tsan_release(mutex);
  unlock(mutex);
}

#endif
