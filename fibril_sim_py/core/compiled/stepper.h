/* Declares the stepper, which steps one MjData and derives what sensors read from it. */
#pragma once

#include "inner.h"

/* These say how far the derived quantities are up to date, as in physics.py. */
enum { STALE, POSES, VELOCITIES, ACCELERATIONS };
enum { MAX_ARRAYS = 8 };

typedef struct {
  double *items;
  size_t count;
} Reals;

typedef struct {
  PyObject_HEAD PyObject *kept;
  void *model, *data;
  double step_s;
  Reals qvel, qacc, before, after; /* The last step began and ended with those two velocities. */
  Reals xpos, xquat, site_xpos, site_xmat, geom_xpos, geom_xmat;
  Reals digested[MAX_ARRAYS];
  Reals of_devices[MAX_ARRAYS], present[MAX_ARRAYS]; /* A spawn parts these pairs of arrays. */
  const char *warnings;                              /* These are counts with gaps between them. */
  Py_ssize_t warning_count, warning_stride;
  const int *swinging; /* A step must be made in parts if one of these dofs is over `max_speed`. */
  Py_ssize_t swinging_count;
  double max_speed;
  Reals held, spare; /* Each has room for the whole state. */
  int state_kind;
  char is_held;
  char leaves_poses; /* Runge-Kutta does not leave the poses with which its step began. */
  int level;
  long long stamp; /* This goes up whenever the poses are derived anew. */
  int coasted;     /* The last `advance` made this many steps before the one at which it ended. */
} Stepper;

/* Bring the derived quantities up to a level. Call it under `run_guarded`. */
void derive_up_to(Stepper *stepper, int level);
PyObject *derive(PyObject *stepper, PyObject *level);
PyObject *hold(PyObject *stepper, PyObject *nothing);
PyObject *swap_held(PyObject *stepper, PyObject *nothing);
PyObject *pose(PyObject *stepper, PyObject *frame);
PyObject *velocity(PyObject *stepper, PyObject *frame);
PyObject *acceleration(PyObject *stepper, PyObject *frame);

/* Add the present state to a digest. If there is no memory for that, its `take` raises. */
void digest_add(PyObject *digest, const Stepper *stepper);
