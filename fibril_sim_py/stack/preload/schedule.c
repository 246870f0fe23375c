/* Passes the turn from thread to thread, and moves time on when every thread waits.
 *
 * Of the threads that are ready, the simulator's come first, in the order in which they were made.
 * The stack's follow, in an order that depends only on the seed, on each thread's identity and on
 * how many waits it has completed. No random stream is shared. So a thread that wakes for nothing
 * changes nothing, and neither does whatever else the simulator does at that instant.
 */
#include "schedule.h"

/* The C library's own writes, as in `printf`, are not seen. Readers look for them this often. */
#define POLL_PERIOD_NS (10 * MILLISECOND)
#define OUTSIDER_STEP_NS MILLISECOND
#define MAX_LAG_NS (50 * MILLISECOND)
#define LONGEST_NAP_NS (20 * MILLISECOND)

/* These are the top two bits of a rank. */
enum { SIMULATOR_CLASS, YIELDING_SIMULATOR_CLASS, STACK_CLASS, YIELDING_STACK_CLASS };

THREAD_LOCAL bool is_exempt;

static uint64_t rank_in(uint64_t class, uint64_t order) { return class << 62 | order; }

uint64_t usual_rank(const Thread *thread) {
  if (thread->process == SIMULATOR) return rank_in(SIMULATOR_CLASS, thread->serial);
  return rank_in(STACK_CLASS, mix(thread->identity, thread->waits) >> 2);
}

uint64_t yielding_rank(void) {
  return rank_in(is_simulator() ? YIELDING_SIMULATOR_CLASS : YIELDING_STACK_CLASS, ++world->yields);
}

void make_ready(Thread *thread) {
  if (thread->state == WAITING) thread->state = READY;
}

void wake_pollers(const Process *only) {
  EACH_THREAD(thread) {
    Key key = thread->key;
    bool is_poller = key == DESCRIPTORS_KEY || key == ROOM_KEY;
    if (is_poller && (!only || process_of(thread) == only)) make_ready(thread);
  }
}

/* Takes in what has happened outside the schedule. */
static void take_news(void) {
  world->has_news = false;
  EACH_PROCESS(member) {
    if (member->has_died) remove_process(member);
  }
  EACH_THREAD(thread) {
    if (thread->state == OUTSIDE && thread->turn == RETURNING) {
      world->outsiders--;
      thread->state = READY;
    }
    if (atomic_exchange(&thread->was_poked, false)) {
      thread->was_woken = true;
      make_ready(thread);
    }
    if (thread->process_signals || thread->thread_signals) make_ready(thread);
  }
}

/* Sleeps until the machine's clock allows a step of time. Gives false if news came first. */
static bool keep_pace(int64_t step_ns) {
  double pace = world->outsiders && (!world->pace || world->pace > 1) ? 1 : world->pace;
  if (!pace) return true;
  int64_t earliest_ns = machine_time_ns() - (world->outsiders ? OUTSIDER_STEP_NS : MAX_LAG_NS);
  if (world->pace_due_ns < earliest_ns) world->pace_due_ns = earliest_ns;
  int64_t due_ns = world->pace_due_ns + (int64_t)((double)step_ns / pace);
  for (int64_t left_ns; (left_ns = due_ns - machine_time_ns()) > 0;) {
    if (world->has_news) return false;
    machine_sleep(left_ns < LONGEST_NAP_NS ? left_ns : LONGEST_NAP_NS);
  }
  world->pace_due_ns = due_ns;
  return true;
}

static int64_t next_poll_ns(void) {
  if (world->outsiders) return world->now_ns + OUTSIDER_STEP_NS;
  return world->has_unpolled_output ? (world->now_ns / POLL_PERIOD_NS + 1) * POLL_PERIOD_NS : NEVER;
}

int64_t next_wake_ns(void) {
  if (world->has_news || world->outsiders) return world->now_ns;
  int64_t wake_ns = next_poll_ns();
  EACH_THREAD(thread) {
    if (thread->state == READY) return world->now_ns;
    if (thread->state == WAITING && thread->deadline_ns < wake_ns) wake_ns = thread->deadline_ns;
  }
  return wake_ns;
}

static void move_time_towards(int64_t deadline_ns) {
  int64_t poll_ns = next_poll_ns();
  int64_t next_ns = deadline_ns < poll_ns ? deadline_ns : poll_ns;
  if (next_ns == NEVER) { /* Only something from outside can end this. */
    machine_sleep(OUTSIDER_STEP_NS);
    wake_pollers(NULL);
    return;
  }
  if (next_ns > world->now_ns) {
    if (!keep_pace(next_ns - world->now_ns)) return;
    world->now_ns = next_ns;
  }
  EACH_THREAD(thread) {
    if (thread->deadline_ns <= world->now_ns) make_ready(thread);
  }
  if (next_ns == poll_ns) {
    world->has_unpolled_output = false;
    wake_pollers(NULL);
  }
}

static Thread *choose_next(void) {
  for (;;) {
    if (world->has_news) take_news();
    Thread *next = NULL;
    int64_t deadline_ns = NEVER;
    EACH_THREAD(thread) {
      if (thread->state == WAITING) {
        if (thread->deadline_ns < deadline_ns) deadline_ns = thread->deadline_ns;
      } else if (thread->state == READY && (!next || thread->rank < next->rank)) {
        if (!process_of(thread)->is_stopped) next = thread;
      }
    }
    if (next) return next;
    move_time_towards(deadline_ns);
  }
}

void hand_over(void) {
  Thread *next = choose_next();
  next->state = ACTIVE;
  world->switches++;
  if (self) self->turn = PARKED;
  world->previous_holder = world->holder;
  world->holder = (int)(next - world->threads);
  next->turn = GRANTED;
  if (next != self) machine_futex_wake(&next->turn);
}

/* A thread that has left the schedule still frees its memory, and must not race anyone for it. */
static void await_leaving_thread(void) {
  int64_t give_up_ns = machine_time_ns() + 10 * SECOND;
  while (!real.syscall(SYS_tgkill, world->leaving_pid, world->leaving_tid, 0)) {
    if (machine_time_ns() > give_up_ns) break;
    machine_sleep(10 * MICROSECOND);
  }
  world->leaving_tid = 0;
}

void await_turn(void) {
  for (;;) {
    uint32_t turn = GRANTED;
    if (atomic_compare_exchange_strong(&self->turn, &turn, SCHEDULING)) break;
    if (turn == RUNNING && atomic_compare_exchange_strong(&self->turn, &turn, SCHEDULING)) break;
    if (turn == REVOKED) {
      self->turn = turn = RETURNING;
      world->has_news = true;
    }
    machine_futex_wait(&self->turn, turn, NEVER);
  }
  if (world->leaving_tid) await_leaving_thread();
}

void park(ThreadState state, int64_t deadline_ns) {
  int saved_errno = errno;
  self->deadline_ns = deadline_ns;
  self->state = state;
  hand_over();
  await_turn();
  errno = saved_errno;
}

void begin_change(void) {
  int saved_errno = errno;
  await_turn();
  errno = saved_errno;
}

void end_change(void) { atomic_store_explicit(&self->turn, RUNNING, memory_order_release); }

Thread *begin_hold(void) {
  Thread *thread = self;
  begin_change();
  thread->turn = HOLDING;
  is_exempt = true;
  self = NULL;
  return thread;
}

void end_hold(Thread *thread) {
  self = thread;
  is_exempt = false;
  end_change();
}

bool regain_schedule(void) {
  if (!is_loaded) load_library();
  if (!self) {
    if (world && !is_exempt && !is_simulator()) {
      is_exempt = true;
      note(FOREIGN_THREAD, process, "", 0);
    }
    return false;
  }
  if (self->turn == REVOKED) {
    begin_change();
    end_change();
  }
  return self->turn == RUNNING; /* It is not if a debugger calls a function in a parked thread. */
}
