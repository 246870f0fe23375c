/* Replaces the sources of random bytes for the stack. Each thread has a stream of its own. */
#include "schedule.h"

#define RANDOM_DEVICE_VALUE "_ZNSt13random_device9_M_getvalEv"

static THREAD_LOCAL uint64_t words_drawn;

void restart_seeded_bytes(void) { words_drawn = 0; }

static void fill_with_seeded_bytes(char *buffer, size_t size) {
  uint64_t stream = mix(self->identity, UINT64_MAX - 1); /* No child's identity is this. */
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    uint64_t word = mix(stream, words_drawn++);
    memcpy(buffer + done, &word, size - done < sizeof word ? size - done : sizeof word);
  }
}

EXPORTED ssize_t getrandom(void *buffer, size_t size, unsigned flags) {
  if (!is_in_stack()) return real.getrandom(buffer, size, flags);
  fill_with_seeded_bytes(buffer, size);
  return (ssize_t)size;
}

EXPORTED int getentropy(void *buffer, size_t size) {
  if (size > 256) return fail(EIO);
  return TEMP_FAILURE_RETRY(getrandom(buffer, size, 0)) < 0 ? -1 : 0;
}

EXPORTED void arc4random_buf(void *buffer, size_t size) {
  for (size_t done = 0; done < size; done += 256) {
    if (getentropy((char *)buffer + done, size - done < 256 ? size - done : 256)) abort();
  }
}

EXPORTED uint32_t arc4random(void) {
  uint32_t value;
  arc4random_buf(&value, sizeof value);
  return value;
}

EXPORTED uint32_t arc4random_uniform(uint32_t limit) {
  if (limit < 2) return 0;
  uint32_t value;
  do value = arc4random();
  while (value < -limit % limit); /* These would make the small results likelier. */
  return value % limit;
}

/* This is `std::random_device::operator()`, which may otherwise use an instruction of the CPU. */
EXPORTED unsigned random_device_value(void *device) __asm__(RANDOM_DEVICE_VALUE);
unsigned random_device_value(void *device) {
  (void)device;
  return arc4random();
}

static FILE *open_file(const char *path, const char *mode) {
  bool is_random =
      is_in_stack() && path && (!strcmp(path, "/dev/urandom") || !strcmp(path, "/dev/random"));
  if (!is_random || mode[0] != 'r') return real.fopen(path, mode);
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  return descriptor < 0 ? NULL : open_scheduled_stream(descriptor, "r");
}

EXPORTED FILE *fopen(const char *path, const char *mode) { return open_file(path, mode); }

EXPORTED FILE *fopen64(const char *path, const char *mode) { return open_file(path, mode); }
