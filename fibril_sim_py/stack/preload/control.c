/* Offers the simulator's Python the functions with which it makes and steers the world. */
#include "schedule.h"

static THREAD_LOCAL Thread *held_thread;
static THREAD_LOCAL int holds;

/* Puts the calling thread, and all that it starts, in virtual time for good. Gives an errno. */
EXPORTED int fibril_enter(void) {
  is_scheduled();
  return world ? 0 : create_world();
}

EXPORTED int64_t fibril_now_ns(void) { return world->now_ns; }

/* Gives how long no other thread will run, up to a second. Outside virtual time it gives 0. */
EXPORTED int fibril_quiet_ns(void) {
  if (!is_scheduled()) return 0;
  begin_change();
  int64_t quiet_ns = next_wake_ns() - world->now_ns;
  end_change();
  return quiet_ns < 0 ? 0 : (int)(quiet_ns < SECOND ? quiet_ns : SECOND);
}

/* Sets how the processes that the simulator starts from now on take part. */
EXPORTED void fibril_set_launch(int run, uint64_t seed, int64_t origin_ns, int64_t jitter_ns,
                                int64_t max_compute_ns) {
  world->next_launch = (Launch){run, seed, origin_ns, jitter_ns, max_compute_ns};
}

EXPORTED void fibril_set_pace(double pace) { world->pace = pace; }

/* Between these two, which nest, the world stands still and the caller uses the machine. */
EXPORTED void fibril_begin_hold(void) {
  if (!holds++ && is_scheduled()) held_thread = begin_hold();
}

EXPORTED void fibril_end_hold(void) {
  if (--holds || !held_thread) return;
  end_hold(held_thread);
  held_thread = NULL;
}

/* Gives the id of a run's process at a place in the table: 0 for none, and -1 past the end. */
EXPORTED pid_t fibril_process(int run, int index) {
  if (index >= world->process_count) return -1;
  const Process *member = &world->processes[index];
  return member->is_used && member->launch.run == run ? member->pid : 0;
}

/* Copies an entry of the notes, and tells whether there is one. A free or void one gets NO_RUN. */
EXPORTED bool fibril_note(int index, Note *copy) {
  if (index >= MAX_NOTES) return false;
  bool is_written = world->note_states[index] == NOTE_WRITTEN;
  *copy = world->notes[index];
  if (!is_written || (copy->port && world->was_bound[copy->port])) copy->run = NO_RUN;
  return true;
}

EXPORTED int fibril_lost_reasons(void) { return world->lost_reasons; }

/* Removes a run's shared memory and frees its notes. Nothing more is noted of its processes. */
EXPORTED void fibril_end_run(int run) {
  if (world->next_launch.run == run) world->next_launch.run = NO_RUN;
  EACH_PROCESS(member) {
    if (member->launch.run == run) member->launch.run = NO_RUN;
  }
  for (int index = 0; index < MAX_NOTES; index++) {
    if (world->note_states[index] == NOTE_WRITTEN && world->notes[index].run == run) {
      world->note_states[index] = NOTE_FREE;
    }
  }
  remove_segments(world, run);
}

/* A reaper is given these two, with which it can clean up after a simulator that was killed. */
EXPORTED int fibril_world_descriptor(void) { return world ? world_descriptor : -1; }
EXPORTED int fibril_next_run(void) { return world->next_launch.run; }

/* Removes the shared memory that a run's stack has made. The caller need not be in the world. */
EXPORTED void fibril_remove_shared_memory(int descriptor, int run) {
  World *mapped = map_world(descriptor);
  if (!mapped) return;
  remove_segments(mapped, run);
  munmap(mapped, sizeof *mapped);
}
