/* Replaces reading and writing, so that a call which would block waits in virtual time. */
#include <sys/sysmacros.h>

#include "sockets.h"

typedef enum { PLAIN, STREAM, SOCKET, RANDOM_DEVICE, DEVICE } Kind;

enum { MEMORY_DEVICES = 1, RANDOM = 8, URANDOM = 9 };

static Kind kind_of(int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status)) return PLAIN;
  mode_t mode = status.st_mode;
  if (S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode)) return PLAIN;
  if (!S_ISCHR(mode)) return S_ISSOCK(mode) ? SOCKET : STREAM;
  if (major(status.st_rdev) != MEMORY_DEVICES) return DEVICE;
  return minor(status.st_rdev) == RANDOM || minor(status.st_rdev) == URANDOM ? RANDOM_DEVICE
                                                                             : PLAIN;
}

/* The simulator's terminal and output lead to the machine, and the world waits for those. */
static bool leads_to_machine(int descriptor, Kind kind) {
  return is_simulator() && (descriptor <= STDERR_FILENO || kind == DEVICE);
}

static bool is_ready(void *request) {
  return real.ppoll(request, 1, &(struct timespec){0, 0}, NULL) > 0;
}

bool is_satisfied(Outcome outcome) {
  if (outcome != SATISFIED) errno = outcome == TIMED_OUT ? EAGAIN : EINTR;
  return outcome == SATISFIED;
}

bool await_descriptor(int descriptor, short events, int64_t deadline_ns) {
  struct pollfd request = {descriptor, events, 0};
  Key key = events == POLLOUT ? ROOM_KEY : DESCRIPTORS_KEY;
  return is_satisfied(wait_until(is_ready, &request, key, deadline_ns, RESTARTABLE));
}

size_t total_size(const struct iovec *parts, size_t count) {
  size_t size = 0;
  for (size_t index = 0; index < count; index++) size += parts[index].iov_len;
  return size;
}

ssize_t after_reading(ssize_t size) {
  if (size > 0) wake(ROOM_KEY, INT_MAX);
  return size;
}

static ssize_t on_machine(__typeof__(readv) *transfer, int descriptor, const struct iovec *parts,
                          int count) {
  Thread *thread = begin_hold();
  ssize_t size = transfer(descriptor, parts, count);
  end_hold(thread);
  return size;
}

EXPORTED ssize_t readv(int descriptor, const struct iovec *parts, int count) {
  Kind kind = is_scheduled() ? kind_of(descriptor) : PLAIN;
  if (kind == PLAIN) return real.readv(descriptor, parts, count);
  if (leads_to_machine(descriptor, kind)) return on_machine(real.readv, descriptor, parts, count);
  if (kind == SOCKET) {
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    return recvmsg(descriptor, &message, 0);
  }
  if (kind == RANDOM_DEVICE) {
    for (int index = 0; index < count; index++) {
      if (getrandom(parts[index].iov_base, parts[index].iov_len, 0) < 0) return -1;
    }
    return (ssize_t)total_size(parts, (size_t)count);
  }
  if (kind == DEVICE) note(DEVICE_READ, process, "", 0);
  int flags = fcntl(descriptor, F_GETFL);
  bool may_block = (flags & O_ACCMODE) != O_WRONLY && total_size(parts, (size_t)count);
  if (may_block && !(flags & O_NONBLOCK) && !await_descriptor(descriptor, POLLIN, NEVER)) return -1;
  ssize_t size = real.readv(descriptor, parts, count);
  if (size < 0 && errno == EAGAIN) charge_poll();
  return after_reading(size);
}

EXPORTED ssize_t read(int descriptor, void *buffer, size_t size) {
  if (!is_scheduled()) return real.read(descriptor, buffer, size);
  return readv(descriptor, &(struct iovec){buffer, size}, 1);
}

/* A pipe that is ready for writing is only sure to take PIPE_BUF bytes. */
static ssize_t write_in_pieces(int descriptor, const struct iovec *parts, int count) {
  ssize_t written = 0;
  for (int index = 0; index < count; index++) {
    for (size_t done = 0; done < parts[index].iov_len;) {
      size_t left = parts[index].iov_len - done;
      const char *piece = (const char *)parts[index].iov_base + done;
      ssize_t size = await_descriptor(descriptor, POLLOUT, NEVER)
                         ? real.write(descriptor, piece, left < PIPE_BUF ? left : PIPE_BUF)
                         : -1;
      if (size < 0) return written ? written : -1;
      notify_pollers();
      done += (size_t)size;
      written += size;
    }
  }
  return written;
}

EXPORTED ssize_t writev(int descriptor, const struct iovec *parts, int count) {
  Kind kind = is_scheduled() ? kind_of(descriptor) : PLAIN;
  if (kind == PLAIN || kind == RANDOM_DEVICE) return real.writev(descriptor, parts, count);
  if (leads_to_machine(descriptor, kind)) return on_machine(real.writev, descriptor, parts, count);
  if (kind == SOCKET) {
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count};
    return sendmsg(descriptor, &message, 0);
  }
  int flags = fcntl(descriptor, F_GETFL);
  if ((flags & O_ACCMODE) != O_RDONLY && !(flags & O_NONBLOCK)) {
    bool is_large = total_size(parts, (size_t)count) > PIPE_BUF;
    if (is_large) return write_in_pieces(descriptor, parts, count);
    if (!await_descriptor(descriptor, POLLOUT, NEVER)) return -1;
  }
  ssize_t size = real.writev(descriptor, parts, count);
  if (size < 0 && errno == EAGAIN) charge_poll();
  notify_pollers();
  return size;
}

EXPORTED ssize_t write(int descriptor, const void *buffer, size_t size) {
  if (!is_scheduled()) return real.write(descriptor, buffer, size);
  return writev(descriptor, &(struct iovec){(void *)buffer, size}, 1);
}

EXPORTED int eventfd_read(int descriptor, uint64_t *value) {
  return read(descriptor, value, sizeof *value) == sizeof *value ? 0 : -1;
}

EXPORTED int eventfd_write(int descriptor, uint64_t value) {
  return write(descriptor, &value, sizeof value) == sizeof value ? 0 : -1;
}

EXPORTED int close(int descriptor) {
  Kind kind = is_scheduled() ? kind_of(descriptor) : PLAIN;
  if (kind != STREAM && kind != SOCKET) return real.close(descriptor);
  Endpoint *endpoint = kind == SOCKET ? endpoint_of(descriptor) : NULL;
  forget_timer_descriptor(descriptor);
  int result = real.close(descriptor), saved_errno = errno;
  if (endpoint) {
    begin_change();
    free_if_closed(endpoint);
    end_change();
  } else {
    notify_pollers();
  }
  errno = saved_errno;
  return result;
}

/* A program that is built with _FORTIFY_SOURCE, as Ubuntu's are, calls this. */
EXPORTED ssize_t __read_chk(int descriptor, void *buffer, size_t size, size_t room) {
  if (size > room) abort();
  return read(descriptor, buffer, size);
}
