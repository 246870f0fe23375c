/* Finds the C library's own functions, and makes the few system calls that must stay real. */
#include "real.h"

#include <dlfcn.h>
#include <linux/futex.h>

RealFunctions real;

void resolve_real_functions(void) {
#define RESOLVE(name) real.name = dlsym(RTLD_NEXT, #name);
  REPLACED_FUNCTIONS(RESOLVE)
#if defined(__x86_64__) && !__GLIBC_PREREQ(2, 36)
  /* Here `dlsym` gives the oldest version of a function, which has other types. */
#define UPGRADE(name, version) real.name = dlvsym(RTLD_NEXT, #name, version);
  UPGRADE(pthread_cond_wait, "GLIBC_2.3.2")
  UPGRADE(pthread_cond_signal, "GLIBC_2.3.2")
  UPGRADE(pthread_cond_broadcast, "GLIBC_2.3.2")
  UPGRADE(timer_create, "GLIBC_2.3.3")
  UPGRADE(timer_settime, "GLIBC_2.3.3")
  UPGRADE(timer_gettime, "GLIBC_2.3.3")
  UPGRADE(timer_delete, "GLIBC_2.3.3")
  UPGRADE(timer_getoverrun, "GLIBC_2.3.3")
  UPGRADE(sched_getaffinity, "GLIBC_2.3.4")
  UPGRADE(sched_setaffinity, "GLIBC_2.3.4")
  UPGRADE(pthread_setaffinity_np, "GLIBC_2.3.4")
#endif
}

int64_t machine_time_ns(void) {
  struct timespec time;
  real.clock_gettime(CLOCK_MONOTONIC, &time);
  return from_timespec(&time);
}

void machine_sleep(int64_t duration_ns) {
  struct timespec duration = to_timespec(duration_ns);
  real.syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &duration, NULL);
}

void machine_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t timeout_ns) {
  struct timespec timeout = to_timespec(timeout_ns);
  real.syscall(SYS_futex, word, FUTEX_WAIT, value, timeout_ns == NEVER ? NULL : &timeout);
}

void machine_futex_wake(_Atomic uint32_t *word) { real.syscall(SYS_futex, word, FUTEX_WAKE, 1); }

void machine_close(int descriptor) { real.syscall(SYS_close, descriptor); }

size_t read_start(const char *path, char *buffer, size_t size) {
  int file = (int)real.syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  long length = file < 0 ? 0 : real.syscall(SYS_read, file, buffer, size - 1);
  if (file >= 0) machine_close(file);
  if (length < 0) length = 0;
  buffer[length] = '\0';
  return (size_t)length;
}
