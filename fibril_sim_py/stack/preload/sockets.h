/* Declares what the files about descriptors and the run's private network share. */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "schedule.h"

typedef struct {
  struct sockaddr_un address;
  socklen_t size;
} LocalName;

/* These kinds of socket stand in for those of the Internet. */
enum { NO_STAND_IN, UDP = 'u', TCP4 = '4', TCP6 = '6' };

/* descriptors.c */

/* Gives when a call on a socket must give up. `option` is SO_RCVTIMEO or SO_SNDTIMEO. */
int64_t socket_deadline(int descriptor, int flags, int option);

/* Waits for a descriptor. Gives false, and sets errno, if the call must fail. */
bool await_descriptor(int descriptor, short events, int64_t deadline_ns);
bool is_satisfied(Outcome outcome);

size_t total_size(const struct iovec *parts, size_t count);

/* network.c */

LocalName stand_in_name(int kind, unsigned number);

/* Gives the kind of a stand-in, and its port or its endpoint's index. */
int stand_in_kind(int descriptor, unsigned *number);

bool is_internet(const struct sockaddr *address);
uint16_t port_of(const struct sockaddr *address);
bool is_group(const struct sockaddr *address);

/* Tells whether an address is within the run. If not, the refusal is noted and errno is set. */
bool may_reach(const struct sockaddr *address);
void note_refusal(const struct sockaddr *address, bool may_come_later);
void write_address(int family, uint16_t port, struct sockaddr *address, socklen_t *size);
uint16_t next_ephemeral_port(void);

/* Tells the same of the address of a message that no endpoint sends. */
bool may_send_to(const struct sockaddr *address, socklen_t size);

/* Says that a socket may have become ready, in any process. */
void notify_peers(void);

/* datagrams.c */

Endpoint *endpoint_of(int descriptor);
int open_endpoint(int descriptor, int family);
int bind_endpoint(Endpoint *endpoint, int descriptor, uint16_t port);
void shut_endpoint(Endpoint *endpoint, int descriptor);
void free_if_closed(Endpoint *endpoint);
ssize_t send_datagram(Endpoint *sender, int descriptor, const struct msghdr *message);
ssize_t receive_datagram(Endpoint *endpoint, int descriptor, struct msghdr *message, int flags);
