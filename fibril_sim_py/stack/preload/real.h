/* Declares the C library's own versions of the functions that this library replaces. */
#pragma once

#undef _FORTIFY_SOURCE /* It would turn some of the replaced functions into inline ones. */
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* clang-format off */
#define REPLACED_FUNCTIONS(X) \
  X(clock_gettime) X(clock_nanosleep) X(gettimeofday) X(sched_yield) \
  X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_clocklock) \
  X(pthread_mutex_timedlock) X(pthread_mutex_unlock) \
  X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_clockrdlock) \
  X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_clockwrlock) \
  X(pthread_rwlock_unlock) X(pthread_spin_lock) X(pthread_spin_trylock) X(pthread_spin_unlock) \
  X(pthread_cond_wait) X(pthread_cond_clockwait) X(pthread_cond_signal) X(pthread_cond_broadcast) \
  X(sem_wait) X(sem_trywait) X(sem_clockwait) X(sem_post) X(pthread_once) X(syscall) \
  X(pthread_create) X(pthread_join) X(pthread_clockjoin_np) X(pthread_tryjoin_np) \
  X(pthread_cancel) \
  X(read) X(readv) X(write) X(writev) X(close) X(ppoll) X(pselect) X(select) X(epoll_pwait) \
  X(socket) X(bind) X(listen) X(connect) X(accept4) X(shutdown) X(getsockname) X(getpeername) \
  X(setsockopt) X(getsockopt) X(sendmsg) X(recvmsg) X(sendmmsg) X(recvmmsg) \
  X(getifaddrs) X(getaddrinfo) X(gethostbyname) \
  X(fork) X(posix_spawn) X(posix_spawnp) X(execve) X(execvpe) X(system) X(popen) X(pclose) \
  X(wait4) X(waitid) \
  X(sigaction) X(kill) X(pthread_kill) X(sigsuspend) X(sigtimedwait) \
  X(setitimer) X(getitimer) X(timer_create) X(timer_settime) X(timer_gettime) X(timer_delete) \
  X(timer_getoverrun) \
  X(timerfd_create) X(timerfd_settime) X(timerfd_gettime) \
  X(getrandom) X(fopen) X(shm_open) X(mlockall) \
  X(sysconf) X(get_nprocs) X(sched_getaffinity) X(sched_setaffinity) X(pthread_setaffinity_np) \
  X(sched_setscheduler) X(pthread_setschedparam)
/* clang-format on */

typedef struct {
#define DECLARE(name) __typeof__(name) *name;
  REPLACED_FUNCTIONS(DECLARE)
#undef DECLARE
} RealFunctions;

extern RealFunctions real;

/* Fills `real`, all at once. A late lookup could deadlock with a `dlopen` that is waiting. */
void resolve_real_functions(void);

/* These use the machine's clock and kernel, whoever calls. None is a cancellation point. */
int64_t machine_time_ns(void);
void machine_sleep(int64_t duration_ns);
void machine_futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t timeout_ns);
void machine_futex_wake(_Atomic uint32_t *word);
void machine_close(int descriptor);

/* Reads the start of a file, ends it with a zero byte, and gives its length. */
size_t read_start(const char *path, char *buffer, size_t size);

#define NEVER INT64_MAX
#define MICROSECOND ((int64_t)1000)
#define MILLISECOND ((int64_t)1000000)
#define SECOND ((int64_t)1000000000)

/* Gives NEVER for a time that is too far off to count. */
static inline int64_t from_timespec(const struct timespec *time) {
  return time->tv_sec > NEVER / SECOND / 2 ? NEVER : time->tv_sec * SECOND + time->tv_nsec;
}

static inline struct timespec to_timespec(int64_t ns) {
  return (struct timespec){ns / SECOND, ns % SECOND};
}

static inline bool is_valid_timespec(const struct timespec *time) {
  return time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

static inline bool is_valid_duration(const struct timespec *duration) {
  return duration->tv_sec >= 0 && is_valid_timespec(duration);
}

/* Sets errno, and gives what a failed system call gives. */
static inline int fail(int error) {
  errno = error;
  return -1;
}
