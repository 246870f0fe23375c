/* Casts rays with the same bits as `mj_multiRay`, several times faster.

   It measures no distance itself. It narrows down which geoms a bundle of rays can hit, and leaves
   each of those to MuJoCo's routine for its type. */
#include "rays.h"

enum { PLANE = 0, HFIELD = 1, MESH = 7, SDF = 8 };
enum { PACKET = 32 };             /* This many rays share one list of candidates. */
enum { LONE_GROUP = 2 };          /* No geom is in this group, but for one during a call. */
static const double SLACK = 1e-6; /* Each box is this much too large, so rounding hides nothing. */

/* Holds, axis by axis, the inverses of the least and the greatest component of some rays. */
typedef struct {
  double of_least[3], of_greatest[3];
} Spread;

static inline Spread spread_of(const double *rays, int start, int stop) {
  Spread spread;
  for (int axis = 0; axis < 3; axis++) {
    double least = rays[3 * start + axis], greatest = least;
    for (int ray = start + 1; ray < stop; ray++) {
      least = lesser(least, rays[3 * ray + axis]);
      greatest = greater(greatest, rays[3 * ray + axis]);
    }
    spread.of_least[axis] = 1 / least;
    spread.of_greatest[axis] = 1 / greatest;
  }
  return spread;
}

/* Give a distance before which no ray hits a box, or infinity if none does before `far`. */
static inline double entry_distance(const Box *box, const Spread *spread, double far) {
  double near = 0;
  for (int axis = 0; axis < 3; axis++) {
    double of_least = spread->of_least[axis], of_greatest = spread->of_greatest[axis];
    double first = box->low[axis] * of_greatest, second = box->high[axis] * of_least;
    if (of_greatest > 0) near = greater(near, first);
    if (of_greatest < 0) far = lesser(far, first);
    if (of_least > 0) far = lesser(far, second);
    if (of_least < 0) near = greater(near, second);
  }
  return near <= far ? near : INFINITY;
}

/* Compute a geom's box along the world's axes. */
static void make_box(const Scene *scene, int geom, Box *box) {
  const double *bounds = scene->bounds + 6 * geom;
  for (int axis = 0; axis < 3; axis++) {
    const double *turn = scene->turns + 9 * geom + 3 * axis;
    double middle = scene->places[3 * geom + axis], half = SLACK;
    if (scene->kinds[geom] != PLANE) {
      for (int own = 0; own < 3; own++) {
        middle += turn[own] * bounds[own];
        half += fabs(turn[own]) * bounds[3 + own] * (1 + SLACK);
      }
    } else if (turn[0] != 0 || turn[1] != 0) { /* A plane is thin only along its normal. */
      half = INFINITY;
    }
    box->low[axis] = middle - half;
    box->high[axis] = middle + half;
  }
}

/* Compute the boxes of the geoms from a row on, and of their clusters. */
static void make_boxes(Scene *scene, int first_row) {
  for (int row = first_row - first_row % CLUSTER; row < scene->count; row++) {
    Box *box = scene->boxes + row, *cluster = scene->clusters + row / CLUSTER;
    if (row >= first_row) make_box(scene, scene->geoms[row], box);
    if (row % CLUSTER == 0) *cluster = *box;
    for (int axis = 0; axis < 3; axis++) {
      cluster->low[axis] = lesser(cluster->low[axis], box->low[axis]);
      cluster->high[axis] = greater(cluster->high[axis], box->high[axis]);
    }
  }
}

static inline Box seen_from(const Box *box, const double *origin) {
  Box moved;
  for (int axis = 0; axis < 3; axis++) {
    moved.low[axis] = box->low[axis] - origin[axis];
    moved.high[axis] = box->high[axis] - origin[axis];
  }
  return moved;
}

static bool is_out_of_range(const Fan *fan, int geom) {
  const Scene *scene = fan->scene;
  if (fan->far_m <= fan->range_m || scene->kinds[geom] == PLANE) return false;
  double squares = 0;
  for (int axis = 0; axis < 3; axis++) {
    double offset = scene->places[3 * geom + axis] - fan->origin[axis];
    squares += offset * offset;
  }
  return sqrt(squares) > fan->range_m + scene->radii[geom];
}

/* Fill the scene's `candidates` with what any of the rays may hit, and give their count. */
static int gather_candidates(const Fan *fan, const Spread *spread) {
  const Scene *scene = fan->scene;
  int count = 0;
  for (int first = 0; first < scene->count; first += CLUSTER) {
    Box cluster = seen_from(scene->clusters + first / CLUSTER, fan->origin);
    if (entry_distance(&cluster, spread, fan->far_m) == INFINITY) continue;
    for (int row = first; row < Py_MIN(first + CLUSTER, scene->count); row++) {
      Candidate each = {seen_from(scene->boxes + row, fan->origin), scene->geoms[row]};
      if (fan->is_seen[each.geom] && entry_distance(&each.box, spread, fan->far_m) < INFINITY &&
          !is_out_of_range(fan, each.geom))
        scene->candidates[count++] = each;
    }
  }
  return count;
}

/* Fill the scene's `listed` with what a packet of rays may hit, nearest first. Give its count. */
static int sort_candidates(const Fan *fan, int count, const Spread *packet) {
  const Scene *scene = fan->scene;
  int listed = 0;
  for (const Candidate *each = scene->candidates; each < scene->candidates + count; each++) {
    double entry_m = entry_distance(&each->box, packet, fan->far_m);
    if (entry_m == INFINITY) continue;
    Listed *place = scene->listed + listed++;
    for (; place > scene->listed && place[-1].entry_m > entry_m; place--) *place = place[-1];
    *place = (Listed){entry_m, each};
  }
  return listed;
}

/* MuJoCo does not export its routine for a distance field, so that geom gets a group alone. */
static double distance_to_field(const Fan *fan, int geom, const double *ray, double *normal) {
  static const uint8_t only_lone[6] = {[LONE_GROUP] = 1};
  const Scene *scene = fan->scene;
  int usual = scene->groups[geom], hit;
  scene->groups[geom] = LONE_GROUP;
  double distance_m = mujoco.ray_groups(scene->model, scene->data, fan->origin, ray, only_lone,
                                        true, -1, &hit, normal);
  scene->groups[geom] = usual;
  return distance_m;
}

static inline double distance_to(const Fan *fan, int geom, const double *ray, double *normal) {
  const Scene *scene = fan->scene;
  int kind = scene->kinds[geom];
  if (kind == SDF) return distance_to_field(fan, geom, ray, normal);
  if (kind == MESH || kind == HFIELD) {
    RayAtGeom routine = kind == MESH ? mujoco.ray_mesh : mujoco.ray_hfield;
    return routine(scene->model, scene->data, geom, fan->origin, ray, normal);
  }
  return mujoco.ray_solid(scene->places + 3 * geom, scene->turns + 9 * geom,
                          scene->sizes + 3 * geom, fan->origin, ray, kind, normal);
}

static inline void cast_ray(Fan *fan, int index, int listed) {
  const double *ray = fan->rays + 3 * index;
  const Listed *list = fan->scene->listed;
  Spread own = spread_of(fan->rays, index, index + 1);
  double best = fan->far_m, normal[3];
  int hit = -1;
  for (const Listed *each = list; each < list + listed && each->entry_m <= best; each++) {
    if (entry_distance(&each->candidate->box, &own, best) == INFINITY) continue;
    int geom = each->candidate->geom;
    double found = distance_to(fan, geom, ray, fan->cosines ? normal : NULL);
    if ((0 <= found && found < best) || (found == best && (hit < 0 || geom < hit))) {
      best = found;
      hit = geom;
      if (fan->cosines)
        fan->cosines[index] = normal[0] * ray[0] + normal[1] * ray[1] + normal[2] * ray[2];
    }
  }
  fan->distances[index] = hit < 0 ? -1 : best;
  fan->hits[index] = hit;
}

void turn_rays(Fan *fan, int start, int stop) {
  for (int ray = start; ray < stop; ray++) {
    const double *local = fan->local + 3 * ray;
    for (int axis = 0; axis < 3; axis++) {
      const double *row = fan->axes + 3 * axis;
      /* MuJoCo's sum is never a negative zero. */
      fan->rays[3 * ray + axis] = local[0] * row[0] + local[1] * row[1] + local[2] * row[2] + 0.0;
    }
  }
}

void cast_rays(Fan *fan, int64_t stamp, int start, int stop) {
  Scene *scene = fan->scene;
  if (scene->stamp != stamp) make_boxes(scene, scene->stamp < 0 ? 0 : scene->fixed_count);
  scene->stamp = stamp;
  Spread all = spread_of(fan->rays, start, stop);
  int count = gather_candidates(fan, &all);
  for (int first = start; first < stop; first += PACKET) {
    int last = Py_MIN(first + PACKET, stop);
    Spread packet = last - first == stop - start ? all : spread_of(fan->rays, first, last);
    int listed = sort_candidates(fan, count, &packet);
    for (int ray = first; ray < last; ray++) cast_ray(fan, ray, listed);
  }
}
