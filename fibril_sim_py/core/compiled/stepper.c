/* Makes steps without the GIL, up to a boundary that has work for Python. */
#include "stepper.h"

#include <structmember.h>

enum { MADE, NEEDS_PARTS, BLEW_UP }; /* These say how a call's last step went. */

typedef struct {
  Stepper *stepper;
  int steps, result;
  long long time_ns, step_ns;
  PyObject *servos, *fans, *digests;
} Job;

static void copy(Reals to, Reals from) { memcpy(to.items, from.items, to.count * sizeof(double)); }

static void copy_pairs(const Reals *to, const Reals *from) {
  for (int i = 0; i < MAX_ARRAYS && to[i].items; i++) copy(to[i], from[i]);
}

static bool must_split(const Stepper *stepper) {
  for (Py_ssize_t i = 0; i < stepper->swinging_count; i++)
    if (fabs(stepper->qvel.items[stepper->swinging[i]]) > stepper->max_speed) return true;
  return false;
}

static bool has_warning(const Stepper *stepper) {
  for (Py_ssize_t i = 0; i < stepper->warning_count; i++)
    if (*(const int *)(stepper->warnings + i * stepper->warning_stride)) return true;
  return false;
}

static void write_controls(Stepper *stepper, PyObject *servos) {
  stepper->level = STALE;
  stepper->is_held = false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(servos); i++)
    servo_write(PyTuple_GET_ITEM(servos, i));
  copy_pairs(stepper->present, stepper->of_devices);
}

static void integrate(void *work) {
  Job *job = work;
  Stepper *stepper = job->stepper;
  mujoco.step(stepper->model, stepper->data);
  copy(stepper->before, stepper->after);
  copy(stepper->after, stepper->qvel);
  job->result = has_warning(stepper) ? BLEW_UP : MADE;
}

static void cast_due_beams(void *work) {
  Job *job = work;
  if (!fans_are_due(job->fans, job->time_ns)) return;
  derive_up_to(job->stepper, POSES);
  fans_cast_due(job->fans, job->time_ns, job->stepper->stamp);
}

/* A step leaves the poses with which it began. So a boundary's beams are cast after the next step,
   where there is one, and the poses are not derived twice. */
static void make_steps(void *work) {
  Job *job = work;
  Stepper *stepper = job->stepper;
  for (bool is_last = false; !is_last;) {
    write_controls(stepper, job->servos);
    bool needs_parts = must_split(stepper);
    if (stepper->coasted && (needs_parts || !stepper->leaves_poses)) {
      cast_due_beams(job);
      stepper->level = STALE;
    }
    job->result = NEEDS_PARTS;
    if (needs_parts) return;
    integrate(job);
    copy_pairs(stepper->of_devices, stepper->present);
    if (job->result == BLEW_UP) return;
    if (stepper->coasted) fans_cast_due(job->fans, job->time_ns, ++stepper->stamp);
    job->time_ns += job->step_ns;
    is_last = stepper->coasted + 1 >= job->steps;
    for (Py_ssize_t i = 0; !is_last && i < PyTuple_GET_SIZE(job->digests); i++)
      digest_add(PyTuple_GET_ITEM(job->digests, i), stepper);
    stepper->coasted += !is_last;
  }
  cast_due_beams(job);
}

static bool are_bound_servos(PyObject *servos) {
  if (!is_tuple_of(servos, &ServoType)) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(servos); i++)
    if (!servo_is_bound(PyTuple_GET_ITEM(servos, i)))
      return PyErr_Format(PyExc_ValueError, "a servo is not bound to any controls");
  return true;
}

static PyObject *advance(PyObject *self, PyObject *arguments) {
  Job job = {.stepper = (Stepper *)self};
  job.stepper->coasted = 0;
  if (!PyArg_ParseTuple(arguments, "iLLOOO", &job.steps, &job.time_ns, &job.step_ns, &job.servos,
                        &job.fans, &job.digests) ||
      !are_bound_servos(job.servos) || !is_tuple_of(job.fans, &FanType) ||
      !is_tuple_of(job.digests, &DigestType) || run_guarded(make_steps, &job, true))
    return NULL;
  return PyLong_FromLong(job.result);
}

static PyObject *prepare(PyObject *self, PyObject *servos) {
  if (!are_bound_servos(servos)) return NULL;
  ((Stepper *)self)->coasted = 0;
  write_controls((Stepper *)self, servos);
  Py_RETURN_NONE;
}

static PyObject *integrate_once(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  Job job = {.stepper = (Stepper *)self};
  return run_guarded(integrate, &job, true) ? NULL : PyLong_FromLong(job.result);
}

static PyObject *sync_devices(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  copy_pairs(((Stepper *)self)->of_devices, ((Stepper *)self)->present);
  Py_RETURN_NONE;
}

static PyObject *cast_due(PyObject *self, PyObject *arguments) {
  Job job = {.stepper = (Stepper *)self};
  if (!PyArg_ParseTuple(arguments, "OL", &job.fans, &job.time_ns) ||
      !is_tuple_of(job.fans, &FanType) || run_guarded(cast_due_beams, &job, false))
    return NULL;
  Py_RETURN_NONE;
}

/* Give all the numbers of an array, which must have at least `count`. */
static Reals reals_of(Stepper *stepper, PyObject *array, size_t count) {
  double *items = items_of(stepper->kept, array, (Py_ssize_t)count, sizeof(double));
  if (!items) return (Reals){0};
  PyObject *view = PyList_GET_ITEM(stepper->kept, PyList_GET_SIZE(stepper->kept) - 1);
  return (Reals){items, (size_t)PyMemoryView_GET_BUFFER(view)->len / sizeof(double)};
}

static Reals attribute(Stepper *stepper, PyObject *data, const char *name, size_t count) {
  PyObject *array = PyErr_Occurred() ? NULL : PyObject_GetAttrString(data, name);
  Reals reals = reals_of(stepper, array, count);
  Py_XDECREF(array);
  return reals;
}

static void bind_data(Stepper *s, PyObject *data) {
  s->qvel = attribute(s, data, "qvel", 0);
  s->qacc = attribute(s, data, "qacc", s->qvel.count);
  s->xpos = attribute(s, data, "xpos", 0);
  s->xquat = attribute(s, data, "xquat", s->xpos.count / 3 * 4);
  s->site_xpos = attribute(s, data, "site_xpos", 0);
  s->site_xmat = attribute(s, data, "site_xmat", s->site_xpos.count * 3);
  s->geom_xpos = attribute(s, data, "geom_xpos", 0);
  s->geom_xmat = attribute(s, data, "geom_xmat", s->geom_xpos.count * 3);
}

/* Bind a tuple of arrays. With `models`, each takes only as many numbers as its model has. */
static void bind_all(Stepper *stepper, Reals *bound, PyObject *arrays, const Reals *models) {
  if (!PyErr_Occurred() && PyTuple_GET_SIZE(arrays) > MAX_ARRAYS)
    PyErr_SetString(PyExc_ValueError, "there are too many arrays");
  for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyTuple_GET_SIZE(arrays); i++) {
    bound[i] = reals_of(stepper, PyTuple_GET_ITEM(arrays, i), models ? models[i].count : 0);
    if (models) bound[i].count = models[i].count;
  }
}

static void bind_warnings(Stepper *stepper, PyObject *view) {
  const Py_buffer *buffer = PyMemoryView_GET_BUFFER(view);
  if (PyErr_Occurred() || PyList_Append(stepper->kept, view)) return;
  stepper->warnings = buffer->buf;
  stepper->warning_count = buffer->shape[0];
  stepper->warning_stride = buffer->strides[0];
}

static PyObject *new_stepper(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keys)) {
  unsigned long long model, address;
  Py_ssize_t state_size;
  PyObject *data, *before, *after, *warnings, *swinging, *digested, *of_devices, *present;
  Stepper *s = (Stepper *)type->tp_alloc(type, 0);
  if (!s) return NULL;
  if (PyArg_ParseTuple(arguments, "KKOdinOOO!nOdO!O!O!", &model, &address, &data, &s->step_s,
                       &s->state_kind, &state_size, &before, &after, &PyMemoryView_Type, &warnings,
                       &s->swinging_count, &swinging, &s->max_speed, &PyTuple_Type, &digested,
                       &PyTuple_Type, &of_devices, &PyTuple_Type, &present)) {
    s->kept = PyList_New(0);
    s->model = (void *)model;
    s->data = (void *)address;
    bind_data(s, data);
    size_t dofs = s->qvel.count;
    s->before = (Reals){reals_of(s, before, dofs).items, dofs};
    s->after = (Reals){reals_of(s, after, dofs).items, dofs};
    s->held = (Reals){scratch(s->kept, state_size, sizeof(double)), (size_t)state_size};
    s->spare = (Reals){scratch(s->kept, state_size, sizeof(double)), (size_t)state_size};
    s->swinging = items_of(s->kept, swinging, s->swinging_count, sizeof(int));
    bind_warnings(s, warnings);
    bind_all(s, s->digested, digested, NULL);
    bind_all(s, s->of_devices, of_devices, NULL);
    bind_all(s, s->present, present, s->of_devices);
  }
  if (PyErr_Occurred()) Py_CLEAR(s);
  return (PyObject *)s;
}

static void release(PyObject *stepper) {
  Py_XDECREF(((Stepper *)stepper)->kept);
  Py_TYPE(stepper)->tp_free(stepper);
}

static PyMethodDef methods[] = {
    {"advance", advance, METH_VARARGS, NULL},
    {"prepare", prepare, METH_O, NULL},
    {"integrate", integrate_once, METH_NOARGS, NULL},
    {"sync_devices", sync_devices, METH_NOARGS, NULL},
    {"cast_due", cast_due, METH_VARARGS, NULL},
    {"derive", derive, METH_O, NULL},
    {"hold", hold, METH_NOARGS, NULL},
    {"swap_held", swap_held, METH_NOARGS, NULL},
    {"pose", pose, METH_O, NULL},
    {"velocity", velocity, METH_O, NULL},
    {"acceleration", acceleration, METH_O, NULL},
    {0},
};
static PyMemberDef members[] = {
    {"coasted", T_INT, offsetof(Stepper, coasted), 0, NULL},
    {"level", T_INT, offsetof(Stepper, level), 0, NULL},
    {"stamp", T_LONGLONG, offsetof(Stepper, stamp), 0, NULL},
    {"leaves_poses", T_BOOL, offsetof(Stepper, leaves_poses), 0, NULL},
    {"is_held", T_BOOL, offsetof(Stepper, is_held), 0, NULL},
    {0},
};

PyTypeObject StepperType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_inner.Stepper",
    .tp_basicsize = sizeof(Stepper),
    .tp_new = new_stepper,
    .tp_dealloc = release,
    .tp_methods = methods,
    .tp_members = members,
};
