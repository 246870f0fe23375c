/* Keeps the notes from which the simulator says whether a run repeats, and what was refused. */
#include "world.h"

enum { MAX_NOTES_ALIKE = 8 };

/* The last entries are kept for the notes that make a run unrepeatable, so that one always fits. */
enum { RESERVED_NOTES = 64 };

static bool is_worth_keeping(const Note *new) {
  int alike = 0;
  for (int index = 0; index < world->note_count && index < MAX_NOTES; index++) {
    const Note *old = &world->notes[index];
    if (old->kind != new->kind || old->run != new->run) continue;
    if (new->kind < REFUSED ? !strcmp(old->program, new->program)
                            : !strcmp(old->detail, new->detail)) {
      return false;
    }
    alike += old->pid == new->pid && !(old->port && world->was_bound[old->port]);
  }
  if (new->kind < REFUSED) return world->note_count < MAX_NOTES;
  return world->note_count < MAX_NOTES - RESERVED_NOTES &&
         (new->kind == SHARED_MEMORY || alike < MAX_NOTES_ALIKE);
}

void note(NoteKind kind, const Process *about, const char *detail, int port) {
  int saved_errno = errno;
  Note new = {.kind = kind, .run = about->launch.run, .pid = about->pid, .port = port};
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/comm", new.pid);
  read_start(path, new.program, sizeof new.program);
  new.program[strcspn(new.program, "\n")] = '\0';
  snprintf(new.detail, sizeof new.detail, "%s", detail);
  int index = is_worth_keeping(&new) ? world->note_count++ : MAX_NOTES;
  if (index < MAX_NOTES) {
    world->notes[index] = new;
    world->is_note_written[index] = true;
  }
  errno = saved_errno;
}
