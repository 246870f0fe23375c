/* Defines the world: the memory that all processes in one virtual time share.
 *
 * One thread holds the turn, and only it changes the world. The fields that others may write are
 * atomic. Everything is a plain table that is searched, so that a process which is killed halfway
 * through a change leaves nothing broken.
 */
#pragma once

#include "real.h"

enum {
  MAX_THREADS = 8192,
  MAX_PROCESSES = 1024,
  MAX_ENDPOINTS = 4096,
  MAX_LOCAL_SOCKETS = 4096,
  MAX_NOTES = 256,
  MAX_SEGMENTS = 4096,
  KEY_BUCKET_BITS = 12,
  CHUNK_BYTES = 2024,
  MAX_CHUNKS = 1 << 17,        /* All datagrams that are under way take up to 256 MiB. */
  MAX_QUEUED_BYTES = 64 << 20, /* A UDP socket that holds this much drops what comes. */
  PORTS = 1 << 16,
};

#define WORLD_VARIABLE "FIBRIL_SIM_WORLD"

/* Names what a thread waits for. It is 0 for a thread that waits only for a time. */
typedef uint64_t Key;

typedef enum { UNUSED, READY, WAITING, ACTIVE, OUTSIDE } ThreadState;

typedef enum {
  PARKED,     /* It sleeps until it is granted the turn. */
  GRANTED,    /* It has the turn, and has not woken yet. */
  RUNNING,    /* It has the turn, and runs the program's code. */
  SCHEDULING, /* It has the turn, and is changing the world. */
  HOLDING,    /* It has the turn, and keeps the world still while it uses the machine. */
  REVOKED,    /* The watchdog has taken the turn from it. */
  RETURNING,  /* It has noticed that, and wants the turn back. */
} Turn;

typedef struct {
  ThreadState state;
  int process;
  uint64_t rank; /* Of the threads that are ready, the one with the lowest rank runs. */
  int64_t deadline_ns;
  _Atomic Key key;
  _Atomic uint32_t turn;
  bool was_woken;
  bool has_escaped;
  _Atomic bool was_poked; /* A thread outside the schedule has released what it waits for. */
  pid_t tid;
  pthread_t handle;
  uint64_t serial;   /* Threads are numbered as they are made. */
  uint64_t identity; /* It follows from the seed, and from who made the thread. */
  uint64_t children;
  uint64_t waits;
  _Atomic uint64_t process_signals; /* Another thread takes these if this one blocks them. */
  _Atomic uint64_t thread_signals;
} Thread;

enum { NO_RUN = -1 }; /* What outlasts its run gets this number. The simulator's own is 0. */

/* Says how a launched command, and all that it starts, takes part. */
typedef struct {
  int run;
  uint64_t seed;
  int64_t origin_ns; /* Its clocks count from this time of the world. */
  int64_t jitter_ns;
  int64_t max_compute_ns; /* One of its threads may compute for this long in one turn. */
} Launch;

typedef struct {
  bool is_used;
  bool is_loading; /* It has begun a new program, which has not loaded this library yet. */
  bool is_stopped;
  _Atomic bool has_died;
  _Atomic pid_t pid;
  pid_t parent_pid;
  Launch launch;
  int64_t clock_ns; /* The latest time that it has read. That may be a little ahead of the world. */
  int64_t window;   /* `wakes` counts its wake-ups in this stretch of time. */
  int wakes;
} Process;

/* Holds a part of a datagram. Chunk 0 is never used, so that 0 ends a list. */
typedef struct {
  uint32_t next_chunk;
  uint32_t next_datagram;
  uint32_t size;
  uint16_t source_port;
  int64_t arrival_ns;
  char data[CHUNK_BYTES];
} Chunk;

/* Holds the state of a UDP socket. */
typedef struct {
  uint64_t serial; /* It is 0 if the entry is free. */
  int process;
  int family;
  uint16_t port;
  uint16_t peer_port;
  bool is_shared;
  bool is_shut;
  bool is_readable; /* Its descriptor has been made readable, for `poll`. */
  uint32_t first_datagram;
  uint32_t last_datagram;
  size_t queued_bytes;
} Endpoint;

/* The Python side has the same list. */
typedef enum {
  NOT_LOADED,
  UNSEEN_WAIT,
  LONG_COMPUTATION,
  FOREIGN_THREAD,
  DEVICE_READ,
  KILLED_FROM_OUTSIDE,
  REFUSED,
} NoteKind;

typedef struct {
  NoteKind kind;
  int run;
  pid_t pid;
  int port; /* A refusal with a port is void if the run comes to have that port. */
  char program[16];
  char detail[256];
} Note;

typedef enum { NOTE_FREE, NOTE_CLAIMED, NOTE_WRITTEN } NoteState;

/* Names shared memory that a stack has made. */
typedef struct {
  _Atomic int run; /* It is 0 if the entry is free. */
  char name[NAME_MAX + 1];
} Segment;

typedef struct {
  int64_t now_ns;
  _Atomic int holder;
  _Atomic int previous_holder;
  _Atomic uint64_t switches;
  _Atomic bool has_news; /* Something has come from outside the schedule. */
  _Atomic bool is_spawning;
  _Atomic uint32_t is_exiting; /* The watchdog sleeps on this. */
  pid_t leaving_pid, leaving_tid;
  uint64_t serials;
  uint64_t yields;
  bool has_unpolled_output;
  int outsiders;
  double pace; /* Virtual time runs at most this many times as fast as the machine's. 0 is free. */
  int64_t pace_due_ns;
  Launch next_launch;
  int thread_count, process_count, endpoint_count; /* No entry from these on is in use. */
  uint32_t chunk_count, free_chunk;
  uint16_t ephemeral_ports;
  _Atomic int lost_reasons; /* So many notes that make a run unrepeatable have found no room. */
  _Atomic NoteState note_states[MAX_NOTES];
  _Atomic uint16_t waiters[1 << KEY_BUCKET_BITS];
  bool was_bound[PORTS];
  unsigned local_socket_count;
  uint64_t
      local_sockets[MAX_LOCAL_SOCKETS]; /* These are the latest Unix sockets that were bound. */
  Thread threads[MAX_THREADS];
  Process processes[MAX_PROCESSES];
  Endpoint endpoints[MAX_ENDPOINTS];
  Note notes[MAX_NOTES];
  Segment segments[MAX_SEGMENTS];
  Chunk chunks[MAX_CHUNKS];
} World;

enum { SIMULATOR = 0 }; /* The process that has made the world comes first. */

extern World *world;              /* It is NULL in a process on the machine's clock. */
extern Process *process;          /* This process. */
extern THREAD_LOCAL Thread *self; /* It is NULL in a thread outside the schedule. */

#define EACH_THREAD(name)                                                                  \
  for (Thread *name = world->threads; name < world->threads + world->thread_count; name++) \
    if (name->state != UNUSED)
#define EACH_PROCESS(name)                                                                       \
  for (Process *name = world->processes; name < world->processes + world->process_count; name++) \
    if (name->is_used)

static inline int index_of(const Process *member) { return (int)(member - world->processes); }
static inline Process *process_of(const Thread *thread) {
  return &world->processes[thread->process];
}
static inline bool is_simulator(void) { return process == &world->processes[SIMULATOR]; }

/* Mixes two numbers into one that looks random. The finalizer is SplitMix64's. */
static inline uint64_t mix(uint64_t first, uint64_t second) {
  uint64_t value = first + (second + 1) * 0x9e3779b97f4a7c15u;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
  value = (value ^ value >> 27) * 0x94d049bb133111ebu;
  return value ^ value >> 31;
}

/* world.c */
extern int world_descriptor; /* It is -1 in a process that has made no world. */
extern char world_path[64];
extern char library_path[PATH_MAX];
extern bool is_loaded;
void load_library(void);
World *map_world(int descriptor);
int create_world(void);
Thread *add_thread(Process *owner, uint64_t identity);
void remove_thread(Thread *thread);
Process *add_process(void);
Process *find_process(pid_t pid);

/* notes.c: tells the simulator of something that the user must hear of. Any thread may call it. */
void note(NoteKind kind, const Process *about, const char *detail, int port);

/* notes.c: keeps the name of new shared memory for `remove_segments`. Tells whether it has room. */
bool note_segment(const char *name);
void remove_segments(World *mapped, int run);
