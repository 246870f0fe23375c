/* Makes the steps at whose ends nothing needs Python, without the GIL. */
#include "inner.h"

#include <structmember.h>

enum { MAX_STATE_ARRAYS = 8 };

typedef struct {
  PyObject_HEAD
  PyObject *kept;
  void *model, *data;
  const double *qvel;
  const char *warnings; /* These are counts with gaps between them. */
  Py_ssize_t warning_count, warning_stride;
  const int *swinging; /* A step must be made in parts if one of these dofs is over `max_speed`. */
  int swinging_count;
  double max_speed;
  struct {
    const char *bytes;
    size_t size;
  } state[MAX_STATE_ARRAYS];
  Py_ssize_t state_bytes;
  int made; /* The last call completed this many steps, even if it then failed. */
} Coaster;

typedef struct {
  Coaster *coaster;
  int steps;
  long long time_ns, step_ns, stamp;
  PyObject *servos, *fans;
  char *states;
} Job;

static bool must_split(const Coaster *coaster) {
  for (int i = 0; i < coaster->swinging_count; i++)
    if (fabs(coaster->qvel[coaster->swinging[i]]) > coaster->max_speed) return true;
  return false;
}

static bool has_warning(const Coaster *coaster) {
  for (Py_ssize_t i = 0; i < coaster->warning_count; i++)
    if (*(const int *)(coaster->warnings + i * coaster->warning_stride)) return true;
  return false;
}

/* The first step's controls are written already. It leaves those of the next one written. */
static void make_steps(void *work) {
  Job *job = work;
  Coaster *coaster = job->coaster;
  for (; coaster->made < job->steps && !must_split(coaster); coaster->made++) {
    mujoco.step(coaster->model, coaster->data);
    if (has_warning(coaster)) return;
    job->time_ns += job->step_ns;
    if (fans_are_due(job->fans, job->time_ns)) {
      mujoco.kinematics(coaster->model, coaster->data);
      fans_cast_due(job->fans, job->time_ns, ++job->stamp);
    }
    for (int i = 0; job->states && i < MAX_STATE_ARRAYS && coaster->state[i].bytes; i++) {
      memcpy(job->states, coaster->state[i].bytes, coaster->state[i].size);
      job->states += coaster->state[i].size;
    }
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(job->servos); i++)
      servo_write(PyTuple_GET_ITEM(job->servos, i));
  }
}

static PyObject *coast(PyObject *self, PyObject *arguments) {
  Job job = {.coaster = (Coaster *)self};
  PyObject *states;
  job.coaster->made = 0;
  if (!PyArg_ParseTuple(arguments, "iLLLOOO", &job.steps, &job.time_ns, &job.step_ns, &job.stamp,
                        &job.servos, &job.fans, &states) ||
      !is_tuple_of(job.servos, &ServoType) || !is_tuple_of(job.fans, &FanType))
    return NULL;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(job.servos); i++)
    if (!servo_is_bound(PyTuple_GET_ITEM(job.servos, i)))
      return PyErr_Format(PyExc_ValueError, "a servo has written no control yet");
  Py_buffer buffer = {0};
  if (states != Py_None && PyObject_GetBuffer(states, &buffer, PyBUF_WRITABLE)) return NULL;
  job.states = buffer.buf;
  if (job.states && buffer.len < job.steps * job.coaster->state_bytes)
    PyErr_SetString(PyExc_ValueError, "there is no room for the states");
  else
    run_guarded(make_steps, &job, true);
  PyBuffer_Release(&buffer);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static void bind_warnings(Coaster *coaster, PyObject *view) {
  const Py_buffer *buffer = PyMemoryView_GET_BUFFER(view);
  if (PyErr_Occurred() || PyList_Append(coaster->kept, view)) return;
  coaster->warnings = buffer->buf;
  coaster->warning_count = buffer->shape[0];
  coaster->warning_stride = buffer->strides[0];
}

static void bind_state(Coaster *coaster, PyObject *views) {
  if (PyTuple_GET_SIZE(views) > MAX_STATE_ARRAYS)
    PyErr_SetString(PyExc_ValueError, "the state has too many arrays");
  for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyTuple_GET_SIZE(views); i++) {
    PyObject *view = PyTuple_GET_ITEM(views, i);
    Py_ssize_t size = PyMemoryView_GET_BUFFER(view)->len;
    coaster->state[i].bytes = items_of(coaster->kept, view, size, 1);
    coaster->state[i].size = (size_t)size;
    coaster->state_bytes += size;
  }
}

static PyObject *new_coaster(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keys)) {
  unsigned long long model, data;
  int nv;
  PyObject *qvel, *warnings, *swinging, *state;
  Coaster *coaster = (Coaster *)type->tp_alloc(type, 0);
  if (!coaster) return NULL;
  if (PyArg_ParseTuple(arguments, "KKiOO!iOdO", &model, &data, &nv, &qvel, &PyMemoryView_Type,
                       &warnings, &coaster->swinging_count, &swinging, &coaster->max_speed,
                       &state) &&
      is_tuple_of(state, &PyMemoryView_Type)) {
    coaster->kept = PyList_New(0);
    coaster->model = (void *)model;
    coaster->data = (void *)data;
    coaster->qvel = items_of(coaster->kept, qvel, nv, sizeof(double));
    coaster->swinging = items_of(coaster->kept, swinging, coaster->swinging_count, sizeof(int));
    bind_warnings(coaster, warnings);
    bind_state(coaster, state);
  }
  if (PyErr_Occurred()) Py_CLEAR(coaster);
  return (PyObject *)coaster;
}

static void release(PyObject *coaster) {
  Py_XDECREF(((Coaster *)coaster)->kept);
  Py_TYPE(coaster)->tp_free(coaster);
}

static PyMethodDef methods[] = {{"coast", coast, METH_VARARGS, NULL}, {0}};
static PyMemberDef members[] = {
    {"made", T_INT, offsetof(Coaster, made), READONLY, NULL},
    {"state_bytes", T_PYSSIZET, offsetof(Coaster, state_bytes), READONLY, NULL},
    {0},
};

PyTypeObject CoasterType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_inner.Coaster",
    .tp_basicsize = sizeof(Coaster),
    .tp_new = new_coaster,
    .tp_dealloc = release,
    .tp_methods = methods,
    .tp_members = members,
};
