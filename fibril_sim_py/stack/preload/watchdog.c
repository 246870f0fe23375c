/* Supervises the schedule from outside it, on a thread of the simulator's process.
 *
 * It passes the turn on when its holder has died. It takes the turn from a holder that sleeps in a
 * wait which we cannot see, or computes for too long, and notes that the run may not repeat. Such a
 * thread comes back at its next call. A holder that a debugger has stopped keeps the turn.
 */
#include "schedule.h"

#define PERIOD_NS (5 * MILLISECOND)
#define EXIT_PERIOD_NS (100 * MICROSECOND)
#define SCAN_PERIOD_NS (200 * MILLISECOND)
#define LONGEST_SLEEP_NS (2 * SECOND)

typedef struct {
  char state; /* It is as in proc(5), and 'X' for a task that has gone. */
  int threads;
  int64_t cpu_ns;
} TaskStatus;

/* Describes how the present holder has spent its turn so far. */
typedef struct {
  uint64_t switches;
  int64_t start_ns;
  int64_t start_cpu_ns; /* It is negative until the first look. */
  int64_t last_cpu_ns;
  int64_t asleep_ns;
} Stall;

static TaskStatus status_of(pid_t pid, pid_t tid) {
  char path[64], text[1024];
  snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, tid);
  errno = 0;
  read_start(path, text, sizeof text);
  const char *fields = strrchr(text, ')');
  TaskStatus status = {.state = fields || errno == ENOENT || errno == ESRCH ? 'X' : 'R'};
  long user = 0, system = 0;
  if (fields) {
    sscanf(fields, ") %c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %ld %ld %*d %*d %*d %*d %d",
           &status.state, &user, &system, &status.threads);
  }
  status.cpu_ns = (user + system) * (SECOND / real.sysconf(_SC_CLK_TCK));
  return status;
}

/* A process's descriptors are closed only when its last thread has gone. */
bool has_ended(pid_t pid) {
  TaskStatus status = status_of(pid, pid);
  return status.state == 'X' || (status.state == 'Z' && status.threads <= 1);
}

void announce_exit(void) {
  if (!self) return;
  world->is_exiting = true;
  machine_futex_wake(&world->is_exiting);
}

static void take_turn_from(Thread *holder, NoteKind reason) {
  uint32_t turn = holder->turn;
  if (turn != RUNNING && turn != GRANTED) return;
  if (!atomic_compare_exchange_strong(&holder->turn, &turn, REVOKED)) return;
  Process *owner = process_of(holder);
  if (!holder->has_escaped) note(owner->is_loading ? NOT_LOADED : reason, owner, "", 0);
  holder->has_escaped = true;
  holder->state = OUTSIDE;
  world->outsiders++;
  hand_over();
}

static bool simulator_has_signal(void) {
  EACH_THREAD(thread) {
    if (thread->process == SIMULATOR && thread->thread_signals) return true;
  }
  return false;
}

/* A process that is killed while it hands the turn over may leave that half done. */
static void finish_hand_over(Thread *holder) {
  pid_t giver = process_of(&world->threads[world->previous_holder])->pid;
  uint32_t turn = PARKED;
  if (has_ended(giver)) atomic_compare_exchange_strong(&holder->turn, &turn, GRANTED);
  machine_futex_wake(&holder->turn);
}

static void look_at_holder(Stall *stall, int64_t since_last_look_ns) {
  Thread *holder = &world->threads[world->holder];
  Process *owner = process_of(holder);
  if (has_ended(owner->pid)) {
    if (world->switches != stall->switches || holder != &world->threads[world->holder]) return;
    if (holder->turn == GRANTED && !owner->is_loading) note(KILLED_FROM_OUTSIDE, owner, "", 0);
    world->is_exiting = false;
    remove_process(owner);
    hand_over();
    return;
  }
  if (!holder->tid) return;
  if (holder->turn == PARKED || holder->turn == GRANTED) finish_hand_over(holder);
  TaskStatus status = status_of(owner->pid, holder->tid);
  if (stall->start_cpu_ns < 0) stall->start_cpu_ns = status.cpu_ns;
  bool is_asleep = (status.state == 'S' || status.state == 'T') && holder->turn != HOLDING &&
                   status.cpu_ns == stall->last_cpu_ns;
  stall->asleep_ns = is_asleep ? stall->asleep_ns + since_last_look_ns : 0;
  stall->last_cpu_ns = status.cpu_ns;
  /* A thread that has escaped before will do so again, and the run no longer repeats anyway. */
  int64_t longest_sleep_ns = holder->has_escaped ? 0 : LONGEST_SLEEP_NS;
  int64_t max_compute_ns = holder->has_escaped ? 0 : owner->launch.max_compute_ns;
  bool is_in_the_way = holder->process != SIMULATOR && simulator_has_signal() &&
                       machine_time_ns() - stall->start_ns > SECOND;
  if (world->switches != stall->switches) return;
  if (stall->asleep_ns > longest_sleep_ns) {
    take_turn_from(holder, UNSEEN_WAIT);
  } else if (is_in_the_way ||
             (holder->turn == RUNNING && status.cpu_ns - stall->start_cpu_ns > max_compute_ns)) {
    take_turn_from(holder, LONG_COMPUTATION);
  }
}

/* Finds the processes that have died without the turn. */
static void find_dead_processes(bool only_outsiders) {
  EACH_THREAD(thread) {
    Process *owner = process_of(thread);
    pid_t pid = owner->pid;
    bool is_outside = thread->state == OUTSIDE;
    if (!pid || (only_outsiders ? !is_outside : thread->tid != pid) || !has_ended(pid)) continue;
    const Thread *holder = &world->threads[world->holder];
    /* The holder may be removing it, or have put another in its place. */
    if (process_of(holder) == owner || holder->turn == SCHEDULING) continue;
    if (!owner->is_used || owner->pid != pid || owner->has_died) continue;
    if (!is_outside) note(KILLED_FROM_OUTSIDE, owner, "", 0);
    owner->has_died = true;
    world->has_news = true;
  }
}

static void *supervise(void *unused) {
  is_exempt = true;
  Stall stall = {0};
  for (int64_t last_look_ns = machine_time_ns(), last_scan_ns = last_look_ns;;) {
    if (world->is_exiting) {
      machine_sleep(EXIT_PERIOD_NS);
    } else {
      machine_futex_wait(&world->is_exiting, false, PERIOD_NS);
    }
    int64_t now_ns = machine_time_ns();
    if (world->switches == stall.switches) {
      /* A longer gap means that we have not run either, as after Ctrl-Z. */
      int64_t gap_ns = now_ns - last_look_ns;
      look_at_holder(&stall, gap_ns < 2 * PERIOD_NS ? gap_ns : 2 * PERIOD_NS);
    } else {
      stall = (Stall){.switches = world->switches, .start_ns = now_ns, .start_cpu_ns = -1};
    }
    if (now_ns - stall.start_ns > SECOND) world->is_exiting = false;
    last_look_ns = now_ns;
    bool is_due = now_ns - last_scan_ns > SCAN_PERIOD_NS;
    if (is_due) last_scan_ns = now_ns;
    if (world->outsiders) find_dead_processes(true);
    if (is_due) find_dead_processes(false);
  }
  return unused;
}

int start_watchdog(void) {
  sigset_t all, old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  pthread_t thread;
  int error = real.pthread_create(&thread, NULL, supervise, NULL);
  pthread_sigmask(SIG_SETMASK, &old, NULL);
  if (!error) pthread_setname_np(thread, "fibril_watchdog");
  return error;
}
