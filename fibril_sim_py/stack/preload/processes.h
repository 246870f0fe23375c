/* Declares how a parent brings a new process into the schedule. */
#pragma once

#include "schedule.h"

/* Gives the first thread of a process that is about to be made, or NULL if there is no room. */
Thread *book_child(void);

/* Lets that thread run, or drops it if `pid` says that the process could not be made. */
void start_child(Thread *thread, pid_t pid);
