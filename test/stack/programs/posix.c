/* `posix SEED [virtual]` draws threads, locks, waits and time-outs, and holds them to POSIX.
 *
 * It must pass on the machine's own C library too. With `virtual`, no time-out may be late either.
 * It prints a digest of the order in which its threads got things.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define CHECK(condition)                                                   \
  do {                                                                     \
    if (!(condition)) {                                                    \
      printf("line %d: %s, with errno %d\n", __LINE__, #condition, errno); \
      exit(1);                                                             \
    }                                                                      \
  } while (0)

enum { MAX_THREADS = 6, ROUNDS = 12, MS = 1000000 };

static bool is_virtual;
static unsigned seed;
static _Thread_local unsigned state;
static _Atomic unsigned long order;
static int thread_count;

static int draw(int limit) { return rand_r(&state) % limit; }
static void mark(long who) { order = order * 31 + (unsigned long)who; }

static long now(clockid_t clock) {
  struct timespec time;
  CHECK(!clock_gettime(clock, &time));
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static struct timespec at(long ns) { return (struct timespec){ns / 1000000000, ns % 1000000000}; }
static void nap(void) { usleep((unsigned)draw(3) * 200); }

static void check_elapsed(clockid_t clock, long deadline) {
  long late = now(clock) - deadline;
  CHECK(late >= 0);
  CHECK(!is_virtual || late < 2 * MS);
}

static void *(*body)(void *);

static void *start(void *number) {
  state = seed + (unsigned)(long)number * 7919;
  return body(number);
}

static void in_threads(void *(*function)(void *)) {
  pthread_t threads[MAX_THREADS];
  body = function;
  for (long n = 0; n < thread_count; n++)
    CHECK(!pthread_create(&threads[n], NULL, start, (void *)n));
  for (long n = 0; n < thread_count; n++) {
    void *result;
    CHECK(!pthread_join(threads[n], &result) && result == (void *)n);
  }
}

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin_lock;
static sem_t semaphore;
static _Atomic int owners, readers, writers, spinners, permits;

static bool take_mutex(void) {
  clockid_t clock = draw(2) ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  long deadline = now(clock) + draw(600) * 1000;
  struct timespec time = at(deadline);
  int way = draw(3);
  int error = way == 0   ? pthread_mutex_lock(&mutex)
              : way == 1 ? pthread_mutex_trylock(&mutex)
                         : pthread_mutex_clocklock(&mutex, clock, &time);
  CHECK(error == 0 || error == (way == 1 ? EBUSY : way == 2 ? ETIMEDOUT : 0));
  if (error == ETIMEDOUT) check_elapsed(clock, deadline);
  return !error;
}

static void *exclusion(void *number) {
  for (int round = 0; round < ROUNDS; round++) {
    if (take_mutex()) {
      CHECK(++owners == 1 && pthread_mutex_lock(&mutex) == EDEADLK);
      mark((long)number);
      nap();
      CHECK(--owners == 0 && !pthread_mutex_unlock(&mutex));
    }
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    bool writes = !draw(3);
    CHECK(!(writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&rwlock));
    CHECK(writes ? ++writers == 1 && !readers : ++readers && !writers);
    CHECK(!writes || pthread_rwlock_rdlock(&rwlock) == EDEADLK);
    nap();
    writes ? writers-- : readers--;
    CHECK(!pthread_rwlock_unlock(&rwlock) && !pthread_spin_lock(&spin_lock) && ++spinners == 1);
    if (is_virtual) nap();
    CHECK(--spinners == 0 && !pthread_spin_unlock(&spin_lock));
    long deadline = now(CLOCK_REALTIME) + draw(400) * 1000;
    struct timespec time = at(deadline);
    if (draw(2) ? sem_wait(&semaphore) : sem_timedwait(&semaphore, &time)) {
      CHECK(errno == ETIMEDOUT);
      check_elapsed(CLOCK_REALTIME, deadline);
    } else {
      CHECK(++permits <= 2);
      nap();
      permits--;
      CHECK(!sem_post(&semaphore));
    }
  }
  return number;
}

/* Each item is signalled once, so a lost wake-up would hang this. */
static pthread_cond_t has_items;
static clockid_t cond_clock;
static int items, taken;

static void *queue(void *number) {
  for (int round = 0; round < ROUNDS; round++) {
    nap();
    CHECK(!pthread_mutex_lock(&mutex));
    if (!number) {
      for (int other = 1; other < thread_count; other++) {
        items++;
        CHECK(!pthread_cond_signal(&has_items));
      }
    } else {
      for (int tries = draw(3); !items; tries--) {
        long deadline = now(cond_clock) + draw(300) * 1000;
        struct timespec time = at(deadline);
        int error = tries > 0 ? pthread_cond_timedwait(&has_items, &mutex, &time)
                              : pthread_cond_wait(&has_items, &mutex);
        CHECK(pthread_mutex_lock(&mutex) == EDEADLK && (!error || error == ETIMEDOUT));
        if (error) check_elapsed(cond_clock, deadline);
      }
      items--;
      taken++;
      mark((long)number);
    }
    CHECK(!pthread_mutex_unlock(&mutex));
  }
  return number;
}

static pthread_barrier_t barrier;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static mtx_t c11_mutex;
static _Atomic int arrivals, serials, initialised, turn;

static void initialise(void) {
  usleep(500);
  initialised++;
}

static void *meeting(void *number) {
  CHECK(!pthread_once(&once, initialise) && initialised == 1);
  for (int round = 1; round <= ROUNDS; round++) {
    CHECK(mtx_lock(&c11_mutex) == thrd_success);
    nap();
    arrivals++;
    mtx_unlock(&c11_mutex);
    serials += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
    CHECK(arrivals >= round * thread_count);
  }
  for (int seen; (seen = turn) != (long)number;) { /* They leave in order, by each kind of wait. */
    if (draw(2)) syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, seen, NULL);
    draw(2) ? sched_yield() : now(CLOCK_MONOTONIC);
  }
  turn++;
  syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, MAX_THREADS);
  return number;
}

static void check_locks(void) {
  pthread_spin_init(&spin_lock, 0);
  sem_init(&semaphore, 0, 2);
  in_threads(exclusion);
  pthread_condattr_t options;
  pthread_condattr_init(&options);
  pthread_condattr_setclock(&options, cond_clock = draw(2) ? CLOCK_REALTIME : CLOCK_MONOTONIC);
  pthread_cond_init(&has_items, &options);
  in_threads(queue);
  CHECK(taken == ROUNDS * (thread_count - 1) && !items);
  mtx_init(&c11_mutex, mtx_plain);
  pthread_barrier_init(&barrier, NULL, (unsigned)thread_count);
  in_threads(meeting);
  CHECK(serials == ROUNDS && !pthread_barrier_destroy(&barrier));
}

static void *await_word(void *word) {
  while (!*(_Atomic int *)word) {
    CHECK(!syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){20, 0}) ||
          errno == EAGAIN);
  }
  return NULL;
}

static void check_futexes_of_two_words(void) {
  for (int way = 0; way < 4; way++) {
    _Atomic int word = 0, other = 0;
    int set_to_one = FUTEX_OP(FUTEX_OP_SET, 1, FUTEX_OP_CMP_EQ, 0);
    pthread_t waiter;
    CHECK(!pthread_create(&waiter, NULL, await_word, &word));
    usleep(1000);
    CHECK(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PRIVATE, 1, 1L, &other, 7) == -1 &&
          errno == EAGAIN);
    if (way < 3) word = 1;
    if (way == 0) syscall(SYS_futex, &word, FUTEX_REQUEUE_PRIVATE, 0, 1L, &other, 0);
    if (way == 1) syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 1L, &other, 1);
    if (way < 2) syscall(SYS_futex, &other, FUTEX_WAKE_PRIVATE, 1);
    if (way == 2) syscall(SYS_futex, &word, FUTEX_WAKE_OP_PRIVATE, 1, 1L, &other, set_to_one);
    if (way == 3) syscall(SYS_futex, &other, FUTEX_WAKE_OP_PRIVATE, 1, 1L, &word, set_to_one);
    CHECK(!pthread_join(waiter, NULL));
  }
}

static void check_time_outs(void) {
  int ends[2], set = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
  CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  struct epoll_event event = {.events = EPOLLIN};
  epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
  for (int way = 0; way < 7; way++) {
    int ms = 1 + draw(3), word = 0;
    struct timeval interval = {0, ms * 1000};
    struct timespec duration = at(ms * MS);
    unsigned long count;
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(ends[0], &readable);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &interval, sizeof interval);
    getsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &interval, &(socklen_t){sizeof interval});
    long deadline =
        now(CLOCK_MONOTONIC) + (way == 1 || way == 4 ? interval.tv_usec * 1000 : ms * MS);
    if (way == 0) CHECK(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, ms) == 0);
    if (way == 1) CHECK(!select(ends[0] + 1, &readable, NULL, NULL, &interval));
    if (way == 1) CHECK(!FD_ISSET(ends[0], &readable));
    if (way == 2) CHECK(epoll_wait(set, &event, 1, ms) == 0);
    if (way == 3) CHECK(!nanosleep(&duration, NULL));
    if (way == 4) CHECK(recv(ends[0], &word, 1, 0) == -1 && errno == EAGAIN);
    if (way == 5)
      CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &duration) && errno == ETIMEDOUT);
    if (way == 6)
      CHECK(!timerfd_settime(timer, 0, &(struct itimerspec){.it_value = duration}, NULL));
    if (way == 6) CHECK(read(timer, &count, sizeof count) == sizeof count && count == 1);
    if (way != 4 || is_virtual)
      check_elapsed(CLOCK_MONOTONIC, deadline); /* Linux rounds that one. */
  }
  CHECK(nanosleep(&(struct timespec){0, -1}, NULL) == -1 && errno == EINVAL);
}

static _Atomic int handled;
static pthread_t main_thread;
static int wake_pipe[2];

static void on_signal(int number) { handled = number; }

static void *interrupt(void *unused) {
  for (int sent = 0; sent < 3 || !handled; sent++) {
    usleep(1000);
    pthread_kill(main_thread, SIGUSR1);
  }
  CHECK(write(wake_pipe[1], "x", 1) == 1);
  return unused;
}

static void unlock(void *lock) { CHECK(!pthread_mutex_unlock(lock)); }

static void *wait_for_ever(void *uses_cond) {
  if (!uses_cond) pause();
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push(unlock, &mutex);
  for (;;) pthread_cond_wait(&has_items, &mutex);
  pthread_cleanup_pop(1);
}

static void on_timer(int number, siginfo_t *info, void *context) {
  (void)number;
  (void)context;
  if (info->si_code == SI_TIMER) ++*(_Atomic int *)info->si_value.sival_ptr;
}

/* Timers that share a signal are told apart by their values, in a handler and in `sigwaitinfo`. */
static void check_timers(void) {
  static _Atomic int expiries[2];
  timer_t timers[2];
  struct itimerspec soon = {.it_value = at(MS)};
  sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO}, NULL);
  for (int index = 0; index < 2; index++) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    event.sigev_value.sival_ptr = &expiries[index];
    CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timers[index]));
    CHECK(!timer_settime(timers[index], 0, &soon, NULL));
  }
  for (int ms = 0; ms < 1000 && !(expiries[0] && expiries[1]); ms++) usleep(1000);
  CHECK(expiries[0] == 1 && expiries[1] == 1);

  sigset_t wanted;
  siginfo_t info;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGRTMIN);
  pthread_sigmask(SIG_BLOCK, &wanted, NULL);
  CHECK(!timer_settime(timers[1], 0, &soon, NULL) && sigwaitinfo(&wanted, &info) == SIGRTMIN);
  CHECK(info.si_code == SI_TIMER && info.si_value.sival_ptr == &expiries[1]);

  soon.it_interval.tv_sec = -1;
  CHECK(timer_settime(timers[0], 0, &soon, NULL) == -1 && errno == EINVAL);
  CHECK(!timer_delete(timers[0]) && !timer_delete(timers[1]));
}

static void check_signals(void) {
  pthread_t thread;
  char byte;
  main_thread = pthread_self();
  CHECK(!pipe(wake_pipe));
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
  pthread_create(&thread, NULL, interrupt, NULL);
  CHECK(read(wake_pipe[0], &byte, 1) == 1 && handled == SIGUSR1);
  pthread_join(thread, NULL);

  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
  struct timespec left = {100, 0};
  CHECK(read(wake_pipe[0], &byte, 1) == -1 && errno == EINTR && handled == SIGALRM);
  CHECK(nanosleep(&left, &left) == -1 && errno == EINTR && left.tv_sec >= 90);
  CHECK(alarm(0) <= 1);

  sigset_t wanted;
  int number;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &wanted, NULL);
  CHECK(!kill(getpid(), SIGUSR2) && !sigwait(&wanted, &number) && number == SIGUSR2);

  void *result;
  pthread_create(&thread, NULL, wait_for_ever, (void *)(long)draw(2));
  struct timespec soon = at(now(CLOCK_REALTIME) + MS);
  CHECK(pthread_timedjoin_np(thread, NULL, &soon) == ETIMEDOUT && !pthread_cancel(thread));
  CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
}

static void check_processes(void) {
  pthread_mutex_t *shared =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t options;
  pthread_mutexattr_init(&options);
  pthread_mutexattr_setpshared(&options, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&options, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(shared, &options);
  static char sent[300000], received[sizeof sent];
  size_t size = 1 + (size_t)draw(sizeof sent), done = 0;
  for (size_t index = 0; index < size; index++) sent[index] = (char)draw(256);
  int ends[2], status, ending = (int[]){SIGKILL, SIGTERM, SIGSEGV}[draw(3)];
  CHECK(!(draw(2) ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)));
  pid_t child = fork();
  if (!child) { /* It dies with the lock, and in virtual time with the turn too. */
    signal(SIGSEGV, SIG_DFL);
    pthread_mutex_lock(shared);
    CHECK(write(ends[1], sent, size) == (ssize_t)size);
    close(ends[1]);
    usleep(2000);
    raise(ending);
  }
  close(ends[1]);
  for (ssize_t got; (got = read(ends[0], received + done, 1 + (size_t)draw(50000)));)
    done += (size_t)got;
  CHECK(done == size && !memcmp(sent, received, size));
  CHECK(pthread_mutex_lock(shared) == EOWNERDEAD);
  CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == ending);

  if (!(child = fork())) execlp("sleep", "sleep", "1000", NULL);
  usleep(1000);
  CHECK(!waitpid(child, &status, WNOHANG) && !kill(child, ending = draw(2) ? SIGKILL : SIGTERM));
  CHECK(wait(&status) == child && WTERMSIG(status) == ending);
  CHECK(WEXITSTATUS(system("sleep 0.001 & wait; exit 3")) == 3);
  FILE *command = popen("sleep 0.001; echo hello | tr h j", "r");
  CHECK(fgets(received, 9, command) && !strcmp(received, "jello\n") && !pclose(command));
}

static int bound(int type, struct sockaddr_in *address) {
  int made = socket(AF_INET, type, 0);
  *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  CHECK(!bind(made, address, sizeof *address));
  CHECK(!getsockname(made, address, &(socklen_t){sizeof *address}) && address->sin_port);
  return made;
}

static void check_sockets(void) {
  struct sockaddr_in to, from, seen;
  static char sent[60000], received[sizeof sent];
  int receiver = bound(SOCK_DGRAM, &to), sender = bound(SOCK_DGRAM, &from);
  CHECK(bind(socket(AF_INET, SOCK_DGRAM, 0), &to, sizeof to) && errno == EADDRINUSE);
  for (int round = 0; round < ROUNDS; round++) {
    size_t size = (size_t)(draw(2) ? draw(sizeof sent) : draw(3) * 2024),
           room = (size_t)draw(sizeof sent);
    for (size_t index = 0; index < size; index++) sent[index] = (char)draw(256);
    size_t cut = (size_t)draw((int)size + 1), kept = size < room ? size : room;
    struct iovec parts[] = {{sent, cut}, {NULL, 0}, {sent + cut, size - cut}};
    struct pollfd request = {receiver, POLLIN, 0};
    CHECK(!poll(&request, 1, 0));
    CHECK(sendmsg(sender, &(struct msghdr){&to, sizeof to, parts, 3, NULL, 0, 0}, 0) ==
          (ssize_t)size);
    CHECK(poll(&request, 1, -1) == 1);
    CHECK(recvfrom(receiver, received, room, 0, &seen, &(socklen_t){sizeof seen}) == (ssize_t)kept);
    CHECK(!memcmp(sent, received, kept) && seen.sin_port == from.sin_port);
  }
  CHECK(recv(receiver, received, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN && !close(receiver));
  CHECK(!bind(socket(AF_INET, SOCK_DGRAM, 0), &to, sizeof to));

  int listener = bound(SOCK_STREAM, &to), client = bound(SOCK_STREAM, &from);
  CHECK(!listen(listener, 1) && !connect(client, &to, sizeof to));
  int server = accept(listener, &seen, &(socklen_t){sizeof seen});
  CHECK(seen.sin_port == from.sin_port && write(client, "ab", 2) == 2 &&
        !shutdown(client, SHUT_WR));
  CHECK(recv(server, received, 3, MSG_WAITALL) == 2 && !read(server, received, 1));
}

int main(int count, char **words) {
  state = seed = (unsigned)atoi(words[1]);
  is_virtual = count > 2;
  thread_count = 3 + draw(MAX_THREADS - 2);
  check_locks();
  check_futexes_of_two_words();
  check_time_outs();
  check_signals();
  check_timers();
  check_processes();
  check_sockets();
  printf("%lu\n", order);
}
