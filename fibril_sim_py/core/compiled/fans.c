/* Gives Python the scene and its fans, and decides which beams of a rolling scan are due. */
#include "rays.h"

#include <structmember.h>

static const double ROUNDING = 1e-9; /* So a beam whose time is on a boundary is cast there. */
enum { MANY_RAYS = 2000 };           /* Fewer are not worth giving up the GIL for. */

static void release_scene(PyObject *scene) {
  Py_XDECREF(((Scene *)scene)->kept);
  Py_TYPE(scene)->tp_free(scene);
}

static PyObject *new_scene(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keys)) {
  unsigned long long model, data;
  int ngeom, count, fixed_count;
  PyObject *geoms, *kinds, *groups, *sizes, *bounds, *radii, *places, *turns;
  if (!PyArg_ParseTuple(arguments, "KKiiiOOOOOOOO", &model, &data, &ngeom, &count, &fixed_count,
                        &geoms, &kinds, &groups, &sizes, &bounds, &radii, &places, &turns))
    return NULL;
  Scene *scene = (Scene *)type->tp_alloc(type, 0);
  if (!scene) return NULL;
  PyObject *kept = scene->kept = PyList_New(0);
  scene->model = (void *)model;
  scene->data = (void *)data;
  scene->ngeom = ngeom;
  scene->count = count;
  scene->fixed_count = Py_MAX(fixed_count, 0);
  scene->stamp = -1;
  scene->geoms = items_of(kept, geoms, count, sizeof(int));
  scene->kinds = items_of(kept, kinds, ngeom, sizeof(int));
  scene->groups = items_of(kept, groups, ngeom, sizeof(int));
  scene->sizes = items_of(kept, sizes, ngeom, sizeof(double[3]));
  scene->bounds = items_of(kept, bounds, ngeom, sizeof(double[6]));
  scene->radii = items_of(kept, radii, ngeom, sizeof(double));
  scene->places = items_of(kept, places, ngeom, sizeof(double[3]));
  scene->turns = items_of(kept, turns, ngeom, sizeof(double[9]));
  scene->boxes = scratch(kept, count, sizeof(Box));
  scene->clusters = scratch(kept, count / CLUSTER + 1, sizeof(Box));
  scene->candidates = scratch(kept, count, sizeof(Candidate));
  scene->listed = scratch(kept, count, sizeof(Listed));
  if (PyErr_Occurred()) Py_CLEAR(scene);
  return (PyObject *)scene;
}

static PyMemberDef scene_members[] = {{"stamp", T_LONGLONG, offsetof(Scene, stamp), 0, NULL}, {0}};

PyTypeObject SceneType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_inner.Scene",
    .tp_basicsize = sizeof(Scene),
    .tp_new = new_scene,
    .tp_dealloc = release_scene,
    .tp_members = scene_members,
};

static void release_fan(PyObject *fan) {
  Py_XDECREF(((Fan *)fan)->kept);
  Py_XDECREF(((Fan *)fan)->scene);
  Py_TYPE(fan)->tp_free(fan);
}

/* A fan that is not bound has no rays, so it casts nothing. A rolling scan goes on. */
static PyObject *bind(PyObject *self, PyObject *arguments) {
  Fan *fan = (Fan *)self;
  int count;
  PyObject *scene, *is_seen, *origin, *axes, *local, *rays, *distances, *hits, *cosines;
  if (!PyArg_ParseTuple(arguments, "O!OOOiOOOOOdd", &SceneType, &scene, &is_seen, &origin, &axes,
                        &count, &local, &rays, &distances, &hits, &cosines, &fan->range_m,
                        &fan->far_m))
    return NULL;
  fan->count = 0;
  Py_XSETREF(fan->scene, (Scene *)Py_NewRef(scene));
  Py_XSETREF(fan->kept, PyList_New(0));
  fan->is_seen = items_of(fan->kept, is_seen, fan->scene->ngeom, sizeof(bool));
  fan->origin = items_of(fan->kept, origin, 3, sizeof(double));
  fan->axes = items_of(fan->kept, axes, 9, sizeof(double));
  fan->local = items_of(fan->kept, local, count, sizeof(double[3]));
  fan->rays = items_of(fan->kept, rays, count, sizeof(double[3]));
  fan->distances = items_of(fan->kept, distances, count, sizeof(double));
  fan->hits = items_of(fan->kept, hits, count, sizeof(int));
  fan->cosines = cosines == Py_None ? NULL : items_of(fan->kept, cosines, count, sizeof(double));
  if (PyErr_Occurred()) return NULL;
  fan->count = count;
  Py_RETURN_NONE;
}

typedef struct {
  Fan *fan;
  long long stamp;
  int start, stop, turns;
} Cast;

static void cast_slice(void *job) {
  Cast *cast = job;
  if (cast->turns) turn_rays(cast->fan, cast->start, cast->stop);
  cast_rays(cast->fan, cast->stamp, cast->start, cast->stop);
}

static PyObject *cast(PyObject *self, PyObject *arguments) {
  Cast job = {.fan = (Fan *)self};
  if (!PyArg_ParseTuple(arguments, "Liip", &job.stamp, &job.start, &job.stop, &job.turns))
    return NULL;
  if (job.start < 0 || job.stop > job.fan->count)
    return PyErr_Format(PyExc_IndexError, "the fan has %d rays", job.fan->count);
  if (job.start < job.stop && run_guarded(cast_slice, &job, job.stop - job.start >= MANY_RAYS))
    return NULL;
  Py_RETURN_NONE;
}

/* Give how many of a scan's rays are due by now. With no increment, all are. */
static int rays_due(const Fan *fan, int64_t time_ns) {
  if (fan->per_beam <= 0) return 0;
  if (fan->increment_ns == 0) return fan->count;
  double beams = floor((double)(time_ns - fan->start_ns) / fan->increment_ns + ROUNDING) + 1;
  return (int)lesser(fan->count, greater(0, beams * fan->per_beam));
}

static PyObject *begin_scan(PyObject *self, PyObject *arguments) {
  Fan *fan = (Fan *)self;
  if (!PyArg_ParseTuple(arguments, "Ldi", &fan->start_ns, &fan->increment_ns, &fan->per_beam))
    return NULL;
  fan->done = 0;
  Py_RETURN_NONE;
}

static PyObject *take_due(PyObject *self, PyObject *time_ns) {
  Fan *fan = (Fan *)self;
  long long now_ns = PyLong_AsLongLong(time_ns);
  if (PyErr_Occurred()) return NULL;
  int start = fan->done;
  fan->done = Py_MAX(start, rays_due(fan, now_ns));
  return Py_BuildValue("ii", start, fan->done);
}

static PyMethodDef fan_methods[] = {
    {"bind", bind, METH_VARARGS, NULL},
    {"cast", cast, METH_VARARGS, NULL},
    {"begin_scan", begin_scan, METH_VARARGS, NULL},
    {"take_due", take_due, METH_O, NULL},
    {0},
};

PyTypeObject FanType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_inner.Fan",
    .tp_basicsize = sizeof(Fan),
    .tp_new = PyType_GenericNew,
    .tp_dealloc = release_fan,
    .tp_methods = fan_methods,
};

bool fans_are_due(PyObject *fans, int64_t time_ns) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(fans); i++) {
    const Fan *fan = (Fan *)PyTuple_GET_ITEM(fans, i);
    if (fan->done < rays_due(fan, time_ns)) return true;
  }
  return false;
}

void fans_cast_due(PyObject *fans, int64_t time_ns, int64_t stamp) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(fans); i++) {
    Fan *fan = (Fan *)PyTuple_GET_ITEM(fans, i);
    Cast job = {fan, stamp, fan->done, rays_due(fan, time_ns), true};
    if (job.start < job.stop) {
      cast_slice(&job);
      fan->done = job.stop;
    }
  }
}
