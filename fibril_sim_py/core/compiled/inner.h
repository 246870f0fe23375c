/* Declares what the files of the step's inner loop share. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* MuJoCo is reached by addresses, since the build may see another version than the run does. */
typedef struct {
  int level, topic;
  char subject[1024];
} LogMessage;
typedef void (*LogHandler)(const LogMessage *);
typedef double (*RayAtGeom)(void *model, void *data, int geom, const double *origin,
                            const double *ray, double *normal);
typedef void (*Stage)(void *model, void *data);
typedef void (*MotionOf)(void *model, void *data, int kind, int index, double *motion,
                         int is_local);
typedef struct {
  Stage step, kinematics, centres_of_mass, velocities, accelerations;
  MotionOf object_velocity, object_acceleration;
  void (*get_state)(void *model, void *data, double *state, int kind);
  void (*set_state)(void *model, void *data, const double *state, int kind);
  void (*matrix_to_quat)(double *quat, const double *matrix);
  double (*ray_solid)(const double *place, const double *turn, const double *size,
                      const double *origin, const double *ray, int kind, double *normal);
  RayAtGeom ray_mesh, ray_hfield;
  double (*ray_groups)(void *model, void *data, const double *origin, const double *ray,
                       const uint8_t *groups, bool with_static, int skipped_body, int *geom,
                       double *normal);
  LogHandler (*set_thread_handler)(LogHandler);
  LogHandler (*global_handler)(void);
} Mujoco;
extern Mujoco mujoco;

/* Run work that calls MuJoCo, without the GIL if it is long. On a fatal error, raise and give -1.
 */
int run_guarded(void (*work)(void *), void *job, bool is_long);

/* Give the memory of an array of at least `count` items, which the list `kept` then keeps alive.
   Give NULL once an exception is set, so that several calls need only one check. */
void *items_of(PyObject *kept, PyObject *array, Py_ssize_t count, size_t item_bytes);
void *scratch(PyObject *kept, Py_ssize_t count, size_t item_bytes);
/* Tell whether an object is a tuple whose items all have a type. Raise if it is not. */
bool is_tuple_of(PyObject *tuple, PyTypeObject *type);

/* These choose as Python's min and max do, also among zeros and NaNs. */
static inline double lesser(double a, double b) { return b < a ? b : a; }
static inline double greater(double a, double b) { return b > a ? b : a; }

extern PyTypeObject ServoType, SceneType, FanType, StepperType, DigestType;

bool servo_is_bound(PyObject *servo);
void servo_write(PyObject *servo);

bool fans_are_due(PyObject *fans, int64_t time_ns);
void fans_cast_due(PyObject *fans, int64_t time_ns, int64_t stamp);
