/* Derives the poses, velocities and accelerations that an IMU and odometry read, on demand.

   `mj_step` leaves all but `qpos` and `qvel` one step behind. Catching up changes no later step. */
#include "stepper.h"

enum { BODY_ORIGIN = 2, SITE = 6 }; /* These are MuJoCo's kinds of object. */

/* Exchange the data's state for the held one, if there is one. A second call undoes that. */
static void swap(Stepper *s) {
  if (!s->is_held) return;
  Reals entered = s->held;
  mujoco.get_state(s->model, s->data, s->spare.items, s->state_kind);
  mujoco.set_state(s->model, s->data, entered.items, s->state_kind);
  s->held = s->spare;
  s->spare = entered;
}

void derive_up_to(Stepper *s, int level) {
  if (s->level >= level) return;
  swap(s);
  if (s->level < POSES) {
    mujoco.kinematics(s->model, s->data);
    s->stamp++;
  }
  if (s->level < VELOCITIES && level >= VELOCITIES) {
    mujoco.centres_of_mass(s->model, s->data);
    mujoco.velocities(s->model, s->data);
  }
  if (level >= ACCELERATIONS) { /* `step_forces.py` says why these are not MuJoCo's own. */
    for (size_t dof = 0; dof < s->qvel.count; dof++)
      s->qacc.items[dof] = (s->after.items[dof] - s->before.items[dof]) / s->step_s;
    mujoco.accelerations(s->model, s->data);
  }
  swap(s);
  s->level = level;
}

typedef struct {
  Stepper *stepper;
  int level;
} Derivation;

static void run_derivation(void *job) {
  derive_up_to(((Derivation *)job)->stepper, ((Derivation *)job)->level);
}

static int update(Stepper *stepper, int level) {
  if (stepper->level >= level) return 0;
  return run_guarded(run_derivation, &(Derivation){stepper, level}, false);
}

PyObject *derive(PyObject *stepper, PyObject *level) {
  long wanted = PyLong_AsLong(level);
  if (PyErr_Occurred() || update((Stepper *)stepper, (int)Py_MIN(wanted, ACCELERATIONS)))
    return NULL;
  Py_RETURN_NONE;
}

PyObject *hold(PyObject *stepper, PyObject *Py_UNUSED(nothing)) {
  Stepper *s = (Stepper *)stepper;
  mujoco.get_state(s->model, s->data, s->held.items, s->state_kind);
  s->is_held = true;
  Py_RETURN_NONE;
}

PyObject *swap_held(PyObject *stepper, PyObject *Py_UNUSED(nothing)) {
  swap((Stepper *)stepper);
  Py_RETURN_NONE;
}

/* This is a `FrameId`. Its `site` is -1 for the body's origin, and below that for a geom. */
typedef struct {
  long body, site, geom;
} Frame;

static int read_frame(const Stepper *s, PyObject *given, Frame *frame) {
  if (!PyTuple_Check(given) || PyTuple_GET_SIZE(given) != 2) {
    PyErr_Format(PyExc_TypeError, "%R is no frame", given);
    return -1;
  }
  frame->body = PyLong_AsLong(PyTuple_GET_ITEM(given, 0));
  frame->site = PyErr_Occurred() ? 0 : PyLong_AsLong(PyTuple_GET_ITEM(given, 1));
  frame->geom = -2 - frame->site;
  if (PyErr_Occurred()) return -1;
  if (frame->body >= 0 && frame->body < (long)s->xpos.count / 3 &&
      frame->site < (long)s->site_xpos.count / 3 && frame->geom < (long)s->geom_xpos.count / 3)
    return 0;
  PyErr_Format(PyExc_IndexError, "the model has no %R", given);
  return -1;
}

PyObject *pose(PyObject *stepper, PyObject *given) {
  Stepper *s = (Stepper *)stepper;
  Frame frame;
  if (read_frame(s, given, &frame) || update(s, POSES)) return NULL;
  const double *at = s->xpos.items + 3 * frame.body, *turn = s->xquat.items + 4 * frame.body;
  double quat[4];
  if (frame.site != -1) {
    bool is_site = frame.site >= 0;
    long index = is_site ? frame.site : frame.geom;
    at = (is_site ? s->site_xpos : s->geom_xpos).items + 3 * index;
    mujoco.matrix_to_quat(quat, (is_site ? s->site_xmat : s->geom_xmat).items + 9 * index);
    turn = quat;
  }
  return Py_BuildValue("(ddd)(dddd)", at[0], at[1], at[2], turn[0], turn[1], turn[2], turn[3]);
}

/* Give the linear and the angular part of a frame's motion, in its own axes. */
static PyObject *local_motion(Stepper *s, PyObject *given, int level, MotionOf motion_of) {
  Frame frame;
  double m[6];
  if (read_frame(s, given, &frame) || update(s, level)) return NULL;
  bool is_site = frame.site >= 0;
  motion_of(s->model, s->data, is_site ? SITE : BODY_ORIGIN,
            (int)(is_site ? frame.site : frame.body), m, true);
  return Py_BuildValue("(ddd)(ddd)", m[3], m[4], m[5], m[0], m[1], m[2]);
}

PyObject *velocity(PyObject *stepper, PyObject *frame) {
  return local_motion((Stepper *)stepper, frame, VELOCITIES, mujoco.object_velocity);
}

PyObject *acceleration(PyObject *stepper, PyObject *frame) {
  return local_motion((Stepper *)stepper, frame, ACCELERATIONS, mujoco.object_acceleration);
}
