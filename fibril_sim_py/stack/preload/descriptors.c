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
  return minor(status.st_rdev) == RANDOM || minor(status.st_rdev) == URANDOM ? RANDOM_DEVICE : PLAIN;
}

/* The simulator's terminal and output lead to the machine, and the world waits for those. */
static bool leads_to_machine(int descriptor, Kind kind) {
  return is_simulator() && (descriptor <= STDERR_FILENO || kind == DEVICE);
}

static int64_t blocking_deadline(int descriptor) {
  return fcntl(descriptor, F_GETFL) & O_NONBLOCK ? 0 : NEVER;
}

int64_t socket_deadline(int descriptor, int flags, int option) {
  if (flags & MSG_DONTWAIT || !blocking_deadline(descriptor)) return 0;
  struct timeval timeout = {0};
  real.getsockopt(descriptor, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
  int64_t timeout_ns = timeout.tv_sec * SECOND + timeout.tv_usec * MICROSECOND;
  return timeout_ns ? deadline_after(timeout_ns) : NEVER;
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

static ssize_t after_reading(ssize_t size) {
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

/* Gives the parts of a message from a byte on. `rest` has room for as many as the message has. */
static struct msghdr remainder_of(const struct msghdr *message, size_t done, struct iovec *rest) {
  struct msghdr remainder = {.msg_iov = rest};
  for (size_t index = 0; index < message->msg_iovlen; index++) {
    struct iovec part = message->msg_iov[index];
    size_t skipped = done < part.iov_len ? done : part.iov_len;
    done -= skipped;
    rest[remainder.msg_iovlen++] = (struct iovec){(char *)part.iov_base + skipped, part.iov_len - skipped};
  }
  return remainder;
}

static ssize_t receive_some(int descriptor, struct msghdr *message, int flags, int64_t deadline_ns) {
  for (;;) {
    ssize_t size = real.recvmsg(descriptor, message, flags | MSG_DONTWAIT);
    if (size >= 0 || errno != EAGAIN) return after_reading(size);
    if (!await_descriptor(descriptor, POLLIN, deadline_ns)) return -1;
  }
}

EXPORTED ssize_t recvmsg(int descriptor, struct msghdr *message, int flags) {
  if (!is_scheduled() || message->msg_iovlen > IOV_MAX) return real.recvmsg(descriptor, message, flags);
  Endpoint *endpoint = endpoint_of(descriptor);
  if (endpoint) return receive_datagram(endpoint, descriptor, message, flags);
  int64_t deadline_ns = socket_deadline(descriptor, flags, SO_RCVTIMEO);
  ssize_t done = receive_some(descriptor, message, flags, deadline_ns);
  if (done >= 0 && message->msg_name && stand_in_kind(descriptor, NULL)) message->msg_namelen = 0;
  bool wants_all = flags & MSG_WAITALL && !(flags & MSG_PEEK);
  while (wants_all && done > 0 && (size_t)done < total_size(message->msg_iov, message->msg_iovlen)) {
    struct iovec parts[message->msg_iovlen];
    struct msghdr rest = remainder_of(message, (size_t)done, parts);
    ssize_t size = receive_some(descriptor, &rest, flags, deadline_ns);
    if (size <= 0) break;
    done += size;
  }
  return done;
}

static ssize_t send_some(int descriptor, const struct msghdr *message, int flags,
                         int64_t deadline_ns) {
  for (;;) {
    ssize_t size = real.sendmsg(descriptor, message, flags | MSG_DONTWAIT);
    if (size >= 0) notify_peers();
    if (size >= 0 || errno != EAGAIN) return size;
    if (!await_descriptor(descriptor, POLLOUT, deadline_ns)) return -1;
    charge_poll(); /* A datagram socket can be ready while its receiver is full. */
  }
}

EXPORTED ssize_t sendmsg(int descriptor, const struct msghdr *message, int flags) {
  if (!is_scheduled() || message->msg_iovlen > IOV_MAX) return real.sendmsg(descriptor, message, flags);
  Endpoint *endpoint = endpoint_of(descriptor);
  if (endpoint) return send_datagram(endpoint, descriptor, message);
  if (message->msg_name && !may_send_to(message->msg_name, message->msg_namelen)) return -1;
  int64_t deadline_ns = socket_deadline(descriptor, flags, SO_SNDTIMEO);
  ssize_t done = send_some(descriptor, message, flags, deadline_ns);
  while (deadline_ns && done > 0 && (size_t)done < total_size(message->msg_iov, message->msg_iovlen)) {
    struct iovec parts[message->msg_iovlen];
    struct msghdr rest = remainder_of(message, (size_t)done, parts);
    ssize_t size = send_some(descriptor, &rest, flags, deadline_ns);
    if (size <= 0) break;
    done += size;
  }
  return done;
}

EXPORTED ssize_t recvfrom(int descriptor, void *buffer, size_t size, int flags,
                          __SOCKADDR_ARG address, socklen_t *address_size) {
  struct msghdr message = {.msg_iov = &(struct iovec){buffer, size}, .msg_iovlen = 1};
  if (address.__sockaddr__ && address_size) {
    message.msg_name = address.__sockaddr__;
    message.msg_namelen = *address_size;
  }
  ssize_t received = recvmsg(descriptor, &message, flags);
  if (received >= 0 && message.msg_name) *address_size = message.msg_namelen;
  return received;
}

EXPORTED ssize_t recv(int descriptor, void *buffer, size_t size, int flags) {
  return recvfrom(descriptor, buffer, size, flags, (struct sockaddr *)NULL, NULL);
}

EXPORTED ssize_t sendto(int descriptor, const void *buffer, size_t size, int flags,
                        __CONST_SOCKADDR_ARG address, socklen_t address_size) {
  struct msghdr message = {
      .msg_name = (void *)address.__sockaddr__,
      .msg_namelen = address_size,
      .msg_iov = &(struct iovec){(void *)buffer, size},
      .msg_iovlen = 1,
  };
  return sendmsg(descriptor, &message, flags);
}

EXPORTED ssize_t send(int descriptor, const void *buffer, size_t size, int flags) {
  return sendto(descriptor, buffer, size, flags, (struct sockaddr *)NULL, 0);
}

/* The two calls for many messages may always handle fewer than they are given. */
EXPORTED int sendmmsg(int descriptor, struct mmsghdr *messages, unsigned count, int flags) {
  if (!is_scheduled()) return real.sendmmsg(descriptor, messages, count, flags);
  for (unsigned index = 0; index < count; index++) {
    ssize_t size = sendmsg(descriptor, &messages[index].msg_hdr, flags);
    if (size < 0) return index ? (int)index : -1;
    messages[index].msg_len = (unsigned)size;
  }
  return (int)count;
}

EXPORTED int recvmmsg(int descriptor, struct mmsghdr *messages, unsigned count, int flags,
                      struct timespec *timeout) {
  if (!is_scheduled() || !count) return real.recvmmsg(descriptor, messages, count, flags, timeout);
  ssize_t size = recvmsg(descriptor, &messages->msg_hdr, flags & ~MSG_WAITFORONE);
  if (size < 0) return -1;
  messages->msg_len = (unsigned)size;
  return 1;
}

/* A program that is built with _FORTIFY_SOURCE, as Ubuntu's are, calls these. */

EXPORTED ssize_t __read_chk(int descriptor, void *buffer, size_t size, size_t room) {
  if (size > room) abort();
  return read(descriptor, buffer, size);
}

EXPORTED ssize_t __recv_chk(int descriptor, void *buffer, size_t size, size_t room, int flags) {
  if (size > room) abort();
  return recv(descriptor, buffer, size, flags);
}

EXPORTED ssize_t __recvfrom_chk(int descriptor, void *buffer, size_t size, size_t room, int flags,
                                struct sockaddr *address, socklen_t *address_size) {
  if (size > room) abort();
  return recvfrom(descriptor, buffer, size, flags, address, address_size);
}
