/* Holds the laws of the servos that estimate their load. `servos.py` explains and tunes them.

   Stored traces depend on the order of every sum and product here. */
#include "inner.h"

#include <structmember.h>

enum { VELOCITY, EFFORT, POSITION, FEEDFORWARD };

typedef struct {
  PyObject_HEAD PyObject *controls, *kept;
  const double *position_now, *speed_now;
  double *control;
  int law, qpos, dof, ctrl;
  /* Its device sets these at any time. */
  double target, beyond, max_effort, max_speed, feedforward, target_speed, acceleration;
  /* These describe the joint and its actuator. */
  double kp, kv, scale, effort_limit, speed_limit, step_s, damping, friction, give_per_speed;
  double lowest_stop, highest_stop, approach_s, max_slip;
  char is_added, has_stops;
  /* These are its tuning. */
  double inertia, learning, speed_gain, braking, max_load, blocked_share, growth, hardest_push;
  double min_spare;
  long long blocked_steps;
  /* These are its state. */
  double speed, effort; /* The last step began with these. */
  double load;
  double free_load;     /* This is the load when the joint last followed its target. */
  double expected_load; /* The estimate has caught up with this much of the feedforward. */
  double last_target;
  double saturated_for; /* This is the last target for which its effort ran out. */
  long long still_steps;
  char is_blocked; /* Its effort then grows by a share, or a light joint would push too late. */
} Servo;

static double clip(double value, double limit) {
  return value < -limit ? -limit : value > limit ? limit : value;
}

/* Update the load from the last step's change of speed. The spring lost `give` in that step. */
static void learn(Servo *s, double speed, double give) {
  double effort = s->effort, change = speed - s->speed;
  if (fabs(effort) <= s->effort_limit) /* Unsaturated, it yields within the step. */
    effort -= s->kv * change + give;
  else
    effort = clip(effort, s->effort_limit);
  double load = effort - s->inertia * change / s->step_s - s->damping * speed;
  bool has_given_way = fabs(speed) > s->speed_limit && (s->load - load) * speed > 0;
  if (!has_given_way) load = s->load + (load - s->load) * s->learning;
  s->load = clip(load, s->max_load);
  s->speed = speed;
}

/* Count the steps for which the joint is nearly still. After enough, it is blocked. */
static void detect_blocking(Servo *s, double wanted_speed) {
  s->still_steps = fabs(s->speed) < s->blocked_share * wanted_speed ? s->still_steps + 1 : 0;
  s->is_blocked = s->still_steps >= s->blocked_steps;
}

/* Cap an effort at what takes the joint to `max_speed`, in the direction 1 or -1. */
static double speed_limited(const Servo *s, double effort, double direction, double max_speed) {
  double spare = s->speed_gain * (max_speed - s->speed * direction) + s->damping * max_speed;
  if (s->is_blocked) spare = greater(spare, s->growth * fabs(s->load));
  return direction * lesser(effort * direction, s->load * direction + spare);
}

static double limited_both_ways(const Servo *s, double effort, double max_speed) {
  return speed_limited(s, speed_limited(s, effort, 1, max_speed), -1, max_speed);
}

/* Give the highest speed from which the joint can stop within a distance. */
static double stopping_speed(const Servo *s, double distance, double direction) {
  double limit = s->effort_limit;
  if (limit == INFINITY) return INFINITY;
  double spare = greater(limit + lesser(0.0, s->load * direction), s->min_spare * limit);
  return sqrt(2 * s->braking * spare * distance);
}

/* Push harder against whatever blocks the joint, until the target stops or reverses. */
static void push_if_blocked(Servo *s, double target) {
  if (s->is_blocked && target * s->last_target <= 0) {
    s->load = s->free_load;
    s->still_steps = 0;
  }
  detect_blocking(s, fabs(target));
  if (s->is_blocked && fabs(s->load) < s->hardest_push * s->inertia)
    s->load += copysign(s->growth * s->learning * s->load, target);
}

static double hold_speed(Servo *s, double position, double speed) {
  double target = s->target;
  learn(s, speed, 0.0);
  if (s->has_stops) { /* It slows near the end of its travel, so as not to push on the stop. */
    double lowest = (s->lowest_stop - position) / s->approach_s;
    double highest = (s->highest_stop - position) / s->approach_s;
    target = lesser(greater(target, lesser(lowest, 0.0)), greater(highest, 0.0));
  }
  if (s->still_steps || fabs(speed) < s->blocked_share * fabs(target)) push_if_blocked(s, target);
  if (!s->still_steps) s->free_load = s->load;
  s->last_target = target;
  if (s->max_slip < INFINITY)
    s->load = clip(s->load, s->kv * (fabs(target) + s->max_slip) + s->friction);
  double control = target + (s->load + s->damping * target) / s->kv;
  s->effort = s->kv * (control - speed);
  return control;
}

static double apply_effort(Servo *s, double speed) {
  learn(s, speed, 0.0);
  detect_blocking(s, s->speed_limit);
  s->effort = clip(limited_both_ways(s, s->target, s->speed_limit), s->effort_limit);
  return s->effort * s->scale;
}

static double reach_position(Servo *s, double position, double speed) {
  double give = s->give_per_speed * speed;
  learn(s, speed, give);
  double error = s->target - position, direction = copysign(1, error);
  double wanted = s->kp * error - s->kv * speed;
  if (s->is_added) wanted += s->load;
  if (fabs(wanted) > s->effort_limit) s->saturated_for = s->target;
  double max_speed = s->speed_limit;
  double distance = fabs(error) + greater(0.0, s->beyond * direction);
  /* The model's own servo is braked only once its effort has saturated. */
  if (s->is_added || s->saturated_for == s->target)
    max_speed = lesser(max_speed, stopping_speed(s, distance, direction));
  detect_blocking(s, max_speed);
  s->effort = speed_limited(s, wanted - give, direction, max_speed) + give;
  double lead = s->is_added ? s->load : 0.0;
  return (s->target + (lead + s->effort - wanted) / s->kp) * s->scale;
}

static double follow_path(Servo *s, double position, double speed) {
  double give = s->give_per_speed * speed;
  learn(s, speed, give);
  double error = s->target - position, direction = copysign(1, error);
  double target_speed = clip(s->target_speed, s->max_speed);
  double spring = s->kp * error - s->kv * speed;
  double wanted = spring + (s->kv + s->give_per_speed + s->damping) * target_speed - give;
  if (s->is_added) wanted += s->load;
  double catch_up_speed = stopping_speed(s, fabs(error), direction) + target_speed * direction;
  double max_speed = clip(catch_up_speed, s->max_speed);
  detect_blocking(s, max_speed);
  double effort = speed_limited(s, wanted, direction, max_speed);
  effort += (s->inertia + s->kv * s->step_s) * s->acceleration;
  if (s->feedforward != 0 || s->expected_load != 0) {
    effort += s->feedforward - s->expected_load;
    if (s->is_added) s->expected_load += (s->feedforward - s->expected_load) * s->learning;
  }
  if (s->max_speed < INFINITY) effort = limited_both_ways(s, effort, s->max_speed);
  s->effort = clip(effort, s->max_effort) + give;
  return (s->target + (s->effort - spring) / s->kp) * s->scale;
}

bool servo_is_bound(PyObject *servo) { return ((Servo *)servo)->controls; }

void servo_write(PyObject *servo) {
  Servo *s = (Servo *)servo;
  double position = *s->position_now, speed = *s->speed_now;
  *s->control = s->law == VELOCITY   ? hold_speed(s, position, speed)
                : s->law == EFFORT   ? apply_effort(s, speed)
                : s->law == POSITION ? reach_position(s, position, speed)
                                     : follow_path(s, position, speed);
}

static double *element(Servo *s, PyObject *controls, const char *name, int index) {
  PyObject *array = PyErr_Occurred() ? NULL : PyObject_GetAttrString(controls, name);
  double *items = items_of(s->kept, array, index < 0 ? -1 : index + 1, sizeof(double));
  Py_XDECREF(array);
  return items ? items + index : NULL;
}

static PyObject *bind(PyObject *servo, PyObject *controls) {
  Servo *s = (Servo *)servo;
  if (s->controls != controls) {
    Py_CLEAR(s->controls);
    Py_XSETREF(s->kept, PyList_New(0));
    s->position_now = element(s, controls, "qpos", s->qpos);
    s->speed_now = element(s, controls, "qvel", s->dof);
    s->control = element(s, controls, "ctrl", s->ctrl);
    if (PyErr_Occurred()) return NULL;
    s->controls = Py_NewRef(controls);
  }
  Py_RETURN_NONE;
}

static PyObject *write_control(PyObject *servo, PyObject *controls) {
  PyObject *none = bind(servo, controls);
  if (none) servo_write(servo);
  return none;
}

static void release(PyObject *servo) {
  Py_XDECREF(((Servo *)servo)->controls);
  Py_XDECREF(((Servo *)servo)->kept);
  Py_TYPE(servo)->tp_free(servo);
}

#define MEMBER(type, name) {#name, type, offsetof(Servo, name), 0, NULL}
#define REAL(name) MEMBER(T_DOUBLE, name)
/* clang-format off */
static PyMemberDef members[] = {
    MEMBER(T_INT, law), MEMBER(T_INT, qpos), MEMBER(T_INT, dof), MEMBER(T_INT, ctrl),
    REAL(target), REAL(beyond), REAL(max_effort), REAL(max_speed), REAL(feedforward),
    REAL(target_speed), REAL(acceleration),
    REAL(kp), REAL(kv), REAL(scale), REAL(effort_limit), REAL(speed_limit), REAL(step_s),
    REAL(damping), REAL(friction), REAL(give_per_speed), REAL(lowest_stop), REAL(highest_stop),
    REAL(approach_s), REAL(max_slip), MEMBER(T_BOOL, is_added), MEMBER(T_BOOL, has_stops),
    REAL(inertia), REAL(learning), REAL(speed_gain), REAL(braking), REAL(max_load),
    REAL(blocked_share), REAL(growth), REAL(hardest_push), REAL(min_spare),
    MEMBER(T_LONGLONG, blocked_steps),
    REAL(speed), REAL(effort), REAL(load), REAL(free_load), REAL(saturated_for),
    MEMBER(T_LONGLONG, still_steps), MEMBER(T_BOOL, is_blocked),
    {0},
};
/* clang-format on */
static PyMethodDef methods[] = {
    {"bind", bind, METH_O, NULL},
    {"write", write_control, METH_O, NULL},
    {0},
};

PyTypeObject ServoType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_inner.ServoLaw",
    .tp_basicsize = sizeof(Servo),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = release,
    .tp_members = members,
    .tp_methods = methods,
};
