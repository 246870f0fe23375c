/* Makes the module, links it to MuJoCo, and turns MuJoCo's fatal errors into exceptions. */
#include "inner.h"

#include <setjmp.h>

enum { LOG_ERROR = 3 };

Mujoco mujoco;
static PyObject *fatal_error;
static _Thread_local jmp_buf *escape;
static _Thread_local char subject[sizeof((LogMessage *)0)->subject];

static void on_message(const LogMessage *message) {
  if (message->level == LOG_ERROR) {
    memcpy(subject, message->subject, sizeof subject - 1);
    longjmp(*escape, 1);
  }
  mujoco.global_handler()(message);
}

static bool survives(void (*work)(void *), void *job) {
  jmp_buf here;
  escape = &here;
  if (setjmp(here)) {
    escape = NULL;
    return false;
  }
  work(job);
  escape = NULL;
  return true;
}

int run_guarded(void (*work)(void *), void *job, bool is_long) {
  LogHandler usual = mujoco.set_thread_handler(on_message);
  PyThreadState *thread = is_long ? PyEval_SaveThread() : NULL;
  bool has_survived = survives(work, job);
  if (thread) PyEval_RestoreThread(thread);
  mujoco.set_thread_handler(usual);
  if (!has_survived) PyErr_Format(fatal_error, "%s", subject);
  return has_survived ? 0 : -1;
}

void *items_of(PyObject *kept, PyObject *array, Py_ssize_t count, size_t item_bytes) {
  PyObject *view = PyErr_Occurred() ? NULL : PyMemoryView_FromObject(array);
  if (!view) return NULL;
  Py_buffer *buffer = PyMemoryView_GET_BUFFER(view);
  if (count < 0 || !PyBuffer_IsContiguous(buffer, 'C') ||
      buffer->len < count * (Py_ssize_t)item_bytes)
    PyErr_SetString(PyExc_ValueError, "an array is too short, or is not contiguous");
  else
    PyList_Append(kept, view);
  void *items = PyErr_Occurred() ? NULL : buffer->buf;
  Py_DECREF(view);
  return items;
}

void *scratch(PyObject *kept, Py_ssize_t count, size_t item_bytes) {
  if (PyErr_Occurred()) return NULL;
  PyObject *bytes = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)item_bytes);
  void *items = items_of(kept, bytes, count, item_bytes);
  Py_XDECREF(bytes);
  return items;
}

bool is_tuple_of(PyObject *tuple, PyTypeObject *type) {
  bool is_right = PyTuple_Check(tuple);
  for (Py_ssize_t i = 0; is_right && i < PyTuple_GET_SIZE(tuple); i++)
    is_right = PyObject_TypeCheck(PyTuple_GET_ITEM(tuple, i), type);
  if (!is_right) PyErr_Format(PyExc_TypeError, "expected a tuple of %s", type->tp_name);
  return is_right;
}

/* `addresses` holds those of MuJoCo's functions, in the order of the struct. */
static PyObject *link_mujoco(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *addresses;
  Py_ssize_t size;
  PyObject *error;
  if (!PyArg_ParseTuple(arguments, "y#O", &addresses, &size, &error)) return NULL;
  if (size != sizeof mujoco) return PyErr_Format(PyExc_ImportError, "install the package again");
  memcpy(&mujoco, addresses, sizeof mujoco);
  Py_XSETREF(fatal_error, Py_NewRef(error));
  Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"link_mujoco", link_mujoco, METH_VARARGS, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_inner", .m_methods = functions};

PyMODINIT_FUNC PyInit__inner(void) {
  PyObject *module = PyModule_Create(&definition);
  PyTypeObject *types[] = {&ServoType, &SceneType, &FanType, &StepperType, &DigestType};
  for (size_t i = 0; module && i < Py_ARRAY_LENGTH(types); i++)
    if (PyModule_AddType(module, types[i]) < 0) Py_CLEAR(module);
  return module;
}
