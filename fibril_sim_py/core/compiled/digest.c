/* Keeps the running CRC-32 of the state, as zlib would give it, and its value after each step. */
#include "stepper.h"

#include <structmember.h>

static const uint32_t POLYNOMIAL = 0xEDB88320;
/* Row n has the remainder of each byte that is followed by n more. */
static uint32_t remainders[sizeof(double)][256];

typedef struct {
  PyObject_HEAD uint32_t crc, *marks;
  size_t count, room;
  bool has_lost;
} Digest;

static void fill_remainders(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t rest = byte;
    for (size_t row = 0; row < sizeof(double); row++) {
      for (int bit = 0; bit < 8; bit++) rest = rest >> 1 ^ (rest & 1 ? POLYNOMIAL : 0);
      remainders[row][byte] = rest;
    }
  }
}

static uint32_t with_number(uint32_t crc, const double *number) {
  const uint8_t *bytes = (const uint8_t *)number;
  uint32_t next = 0;
  for (size_t i = 0; i < sizeof(double); i++)
    next ^= remainders[sizeof(double) - 1 - i][bytes[i] ^ (i < 4 ? crc >> 8 * i & 0xFF : 0)];
  return next;
}

void digest_add(PyObject *self, const Stepper *stepper) {
  Digest *digest = (Digest *)self;
  uint32_t crc = ~digest->crc;
  for (const Reals *array = stepper->digested; array < stepper->digested + MAX_ARRAYS; array++)
    for (size_t i = 0; i < array->count; i++) crc = with_number(crc, array->items + i);
  digest->crc = ~crc;
  if (digest->count == digest->room) {
    size_t room = 2 * digest->room + 1024;
    uint32_t *marks = PyMem_RawRealloc(digest->marks, room * sizeof *marks);
    digest->has_lost |= !marks;
    if (!marks) return;
    digest->marks = marks;
    digest->room = room;
  }
  digest->marks[digest->count++] = digest->crc;
}

static PyObject *add(PyObject *digest, PyObject *stepper) {
  if (!Py_IS_TYPE(stepper, &StepperType))
    return PyErr_Format(PyExc_TypeError, "expected a stepper");
  digest_add(digest, (Stepper *)stepper);
  Py_RETURN_NONE;
}

static PyObject *take(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  Digest *digest = (Digest *)self;
  if (digest->has_lost) return PyErr_NoMemory();
  size_t size = digest->count * sizeof *digest->marks;
  digest->count = 0;
  return PyBytes_FromStringAndSize((const char *)digest->marks, (Py_ssize_t)size);
}

static PyObject *new_digest(PyTypeObject *type, PyObject *arguments, PyObject *keys) {
  if (!remainders[0][1]) fill_remainders();
  return PyType_GenericNew(type, arguments, keys);
}

static void release(PyObject *digest) {
  PyMem_RawFree(((Digest *)digest)->marks);
  Py_TYPE(digest)->tp_free(digest);
}

static PyMethodDef methods[] = {{"add", add, METH_O, NULL}, {"take", take, METH_NOARGS, NULL}, {0}};
static PyMemberDef members[] = {{"crc", T_UINT, offsetof(Digest, crc), 0, NULL}, {0}};

PyTypeObject DigestType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_inner.StateDigest",
    .tp_basicsize = sizeof(Digest),
    .tp_new = new_digest,
    .tp_dealloc = release,
    .tp_methods = methods,
    .tp_members = members,
};
