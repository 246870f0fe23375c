/* Declares the scene that rays meet, and the fans that cast them. */
#pragma once

#include "inner.h"

enum { CLUSTER = 16 }; /* This many nearby geoms share one bounding box. */

typedef struct {
  double low[3], high[3];
} Box;

/* A fan's rays may hit this geom. Its box is relative to their origin. */
typedef struct {
  Box box;
  int geom;
} Candidate;

typedef struct {
  double entry_m;
  const Candidate *candidate;
} Listed;

typedef struct {
  PyObject_HEAD PyObject *kept;
  void *model, *data;
  int ngeom, count, fixed_count; /* The first `fixed_count` of `geoms` never move. */
  const int *kinds, *geoms;      /* `geoms` lists the `count` that any fan may hit, by clusters. */
  int *groups;
  const double *sizes, *bounds, *radii, *places, *turns;
  Box *boxes, *clusters;
  long long stamp; /* The boxes belong to the poses that had this stamp, or -1 if to none. */
  Candidate *candidates;
  Listed *listed;
} Scene;

typedef struct {
  PyObject_HEAD PyObject *kept;
  Scene *scene;
  int count;
  const double *origin, *axes, *local;
  const bool *is_seen;
  double *rays, *distances, *cosines;
  int *hits;
  double range_m; /* A geom whose bounding sphere is all beyond this is left out. */
  double far_m;   /* No hit beyond this is looked for. */
  /* A rolling scan casts `per_beam` more rays at each increment, and has cast `done` so far. */
  long long start_ns;
  double increment_ns;
  int per_beam, done;
} Fan;

/* Rotate some of a fan's directions into the world's axes. */
void turn_rays(Fan *fan, int start, int stop);
void cast_rays(Fan *fan, int64_t stamp, int start, int stop);
