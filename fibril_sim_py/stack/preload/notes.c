/* Keeps the notes from which the simulator says whether a run repeats, and what was refused.
 *
 * It also lists the shared memory that is to be removed. A run's entries are freed at its end.
 */
#include "world.h"

enum { MAX_REFUSALS_OF_A_PROCESS = 8 };

/* The last entries are kept for the notes that make a run unrepeatable. */
enum { RESERVED_NOTES = 64 };

static bool is_worth_keeping(const Note *new) {
  int alike = 0;
  for (int index = 0; index < MAX_NOTES; index++) {
    if (world->note_states[index] != NOTE_WRITTEN) continue;
    const Note *old = &world->notes[index];
    if (old->kind != new->kind || old->run != new->run) continue;
    if (new->kind == REFUSED ? !strcmp(old->detail, new->detail)
                             : !strcmp(old->program, new->program)) {
      return false;
    }
    alike += old->pid == new->pid && !(old->port && world->was_bound[old->port]);
  }
  return new->kind != REFUSED || alike < MAX_REFUSALS_OF_A_PROCESS;
}

static void keep(const Note *new) {
  int room = new->kind == REFUSED ? MAX_NOTES - RESERVED_NOTES : MAX_NOTES;
  for (int index = 0; index < room; index++) {
    NoteState expected = NOTE_FREE;
    if (atomic_compare_exchange_strong(&world->note_states[index], &expected, NOTE_CLAIMED)) {
      world->notes[index] = *new;
      world->note_states[index] = NOTE_WRITTEN;
      return;
    }
  }
  if (new->kind != REFUSED) world->lost_reasons++;
}

void note(NoteKind kind, const Process *about, const char *detail, int port) {
  int saved_errno = errno;
  Note new = {.kind = kind, .run = about->launch.run, .pid = about->pid, .port = port};
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/comm", new.pid);
  read_start(path, new.program, sizeof new.program);
  new.program[strcspn(new.program, "\n")] = '\0';
  snprintf(new.detail, sizeof new.detail, "%s", detail);
  if (new.run != NO_RUN && is_worth_keeping(&new)) keep(&new);
  errno = saved_errno;
}

static bool add_segment(const char *name) {
  for (Segment *entry = world->segments; entry < world->segments + MAX_SEGMENTS; entry++) {
    if (entry->run) continue;
    snprintf(entry->name, sizeof entry->name, "%s", name);
    entry->run = process->launch.run;
    return true;
  }
  return false;
}

static void forget_unlinked_segments(void) {
  for (Segment *entry = world->segments; entry < world->segments + MAX_SEGMENTS; entry++) {
    char path[sizeof "/dev/shm/" + sizeof entry->name];
    snprintf(path, sizeof path, "/dev/shm/%s", entry->name);
    if (access(path, F_OK)) entry->run = 0;
  }
}

bool note_segment(const char *name) {
  for (Segment *entry = world->segments; entry < world->segments + MAX_SEGMENTS; entry++) {
    if (entry->run && !strcmp(entry->name, name)) entry->run = 0; /* It is being made anew. */
  }
  if (add_segment(name)) return true;
  forget_unlinked_segments();
  return add_segment(name);
}

void remove_segments(World *mapped, int run) {
  for (Segment *entry = mapped->segments; entry < mapped->segments + MAX_SEGMENTS; entry++) {
    if (!entry->run || entry->run != run) continue;
    shm_unlink(entry->name);
    entry->run = 0;
  }
}
