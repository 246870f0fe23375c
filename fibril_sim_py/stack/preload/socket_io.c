/* Replaces sending and receiving, so that a call which would block waits in virtual time. */
#include "sockets.h"

int64_t socket_deadline(int descriptor, int flags, int option) {
  if (flags & MSG_DONTWAIT || fcntl(descriptor, F_GETFL) & O_NONBLOCK) return 0;
  struct timeval timeout = {0};
  real.getsockopt(descriptor, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
  struct timespec duration;
  TIMEVAL_TO_TIMESPEC(&timeout, &duration);
  return deadline_from_duration(timerisset(&timeout) ? &duration : NULL);
}

/* Gives the parts of a message from a byte on. `rest` has room for as many as the message has. */
static struct msghdr remainder_of(const struct msghdr *message, size_t done, struct iovec *rest) {
  struct msghdr remainder = {.msg_iov = rest};
  for (size_t index = 0; index < message->msg_iovlen; index++) {
    struct iovec part = message->msg_iov[index];
    size_t skipped = done < part.iov_len ? done : part.iov_len;
    done -= skipped;
    rest[remainder.msg_iovlen++] =
        (struct iovec){(char *)part.iov_base + skipped, part.iov_len - skipped};
  }
  return remainder;
}

static ssize_t receive_some(int descriptor, struct msghdr *message, int flags,
                            int64_t deadline_ns) {
  for (;;) {
    ssize_t size = real.recvmsg(descriptor, message, flags | MSG_DONTWAIT);
    if (size >= 0 || errno != EAGAIN) return after_reading(size);
    if (!await_descriptor(descriptor, POLLIN, deadline_ns)) return -1;
  }
}

EXPORTED ssize_t recvmsg(int descriptor, struct msghdr *message, int flags) {
  if (!is_scheduled() || message->msg_iovlen > IOV_MAX)
    return real.recvmsg(descriptor, message, flags);
  Endpoint *endpoint = endpoint_of(descriptor);
  if (endpoint) return receive_datagram(endpoint, descriptor, message, flags);
  int64_t deadline_ns = socket_deadline(descriptor, flags, SO_RCVTIMEO);
  ssize_t done = receive_some(descriptor, message, flags, deadline_ns);
  if (done >= 0 && message->msg_name && stand_in_kind(descriptor, NULL)) message->msg_namelen = 0;
  bool wants_all = flags & MSG_WAITALL && !(flags & MSG_PEEK);
  while (wants_all && done > 0 &&
         (size_t)done < total_size(message->msg_iov, message->msg_iovlen)) {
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
  if (!is_scheduled() || message->msg_iovlen > IOV_MAX)
    return real.sendmsg(descriptor, message, flags);
  Endpoint *endpoint = endpoint_of(descriptor);
  if (endpoint) return send_datagram(endpoint, descriptor, message);
  if (message->msg_name && !may_send_to(message->msg_name, message->msg_namelen)) return -1;
  int64_t deadline_ns = socket_deadline(descriptor, flags, SO_SNDTIMEO);
  ssize_t done = send_some(descriptor, message, flags, deadline_ns);
  while (deadline_ns && done > 0 &&
         (size_t)done < total_size(message->msg_iov, message->msg_iovlen)) {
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

EXPORTED ssize_t __recv_chk(int descriptor, void *buffer, size_t size, size_t room, int flags) {
  if (size > room) abort();
  return recv(descriptor, buffer, size, flags);
}

EXPORTED ssize_t __recvfrom_chk(int descriptor, void *buffer, size_t size, size_t room, int flags,
                                struct sockaddr *address, socklen_t *address_size) {
  if (size > room) abort();
  return recvfrom(descriptor, buffer, size, flags, address, address_size);
}
