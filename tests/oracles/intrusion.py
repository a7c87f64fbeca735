"""Rodríguez-Gómez et al., "Asynchronous event-based clustering and tracking for intrusion monitoring in UAS", written
out step by step, with no thought for speed. Events are (t, u, v, p) tuples."""

import random
from collections import deque
from dataclasses import dataclass

import numpy as np

# fmt: off
CIRCLE_3 = [(0, 3), (1, 3), (2, 2), (3, 1), (3, 0), (3, -1), (2, -2), (1, -3),
            (0, -3), (-1, -3), (-2, -2), (-3, -1), (-3, 0), (-3, 1), (-2, 2), (-1, 3)]
CIRCLE_4 = [(0, 4), (1, 4), (2, 3), (3, 2), (4, 1), (4, 0), (4, -1), (3, -2), (2, -3), (1, -4),
            (0, -4), (-1, -4), (-2, -3), (-3, -2), (-4, -1), (-4, 0), (-4, 1), (-3, 2), (-2, 3), (-1, 4)]
# fmt: on
NEVER = float("-inf")


def has_newest_arc(times, shortest, longest):
    for start in range(len(times)):
        turned = times[start:] + times[:start]
        if any(min(turned[:length]) > max(turned[length:]) for length in range(shortest, longest + 1)):
            return True
    return False


class StarEFast:
    def __init__(self, width, height):
        self.width, self.height = width, height
        self.surface, self.previous = {}, {}

    def is_corner(self, event):
        t, u, v, p = event
        previous_t, previous_p = self.previous.get((u, v), (NEVER, None))
        self.previous[u, v] = t, p
        if p == previous_p and t - previous_t <= 50_000:
            return False
        self.surface[u, v, p] = t
        if not (4 <= u < self.width - 4 and 4 <= v < self.height - 4):
            return False
        inner, outer = ([self.surface.get((u + i, v + j, p), NEVER) for i, j in c] for c in (CIRCLE_3, CIRCLE_4))
        return has_newest_arc(inner, 3, 6) and has_newest_arc(outer, 4, 8)


@dataclass(eq=False)
class Feature:
    number: int
    t: int
    u: int
    v: int


class Tracker:
    """Algorithm 1, for one polarity. `update` gives the number of the feature's track, or None."""

    def __init__(self, m=100, nu=2, reach=5):
        self.b1, self.nu, self.reach = deque(maxlen=m), nu, reach
        self.tracked, self.started = [], 0

    def update(self, t, u, v):
        def in_area(i, j):
            return abs(i - u) <= self.reach and abs(j - v) <= self.reach

        self.b1.append((t, u, v))
        tau, matches, number = self.b1[0][0], [], None
        if sum(in_area(i, j) for _, i, j in self.b1) > self.nu:
            matches = [feature for feature in self.tracked if in_area(feature.u, feature.v)]
            if matches:
                matches[0].t, matches[0].u, matches[0].v = t, u, v
                number = matches[0].number
            else:
                number, self.started = self.started, self.started + 1
                self.tracked.append(Feature(number, t, u, v))
        self.tracked = [feature for feature in self.tracked if feature not in matches[1:] and feature.t >= tau]
        return number


class AttentionPriorityMap:
    def __init__(self, width, height, m=100, window=11, omega=0.5):
        self.map, self.events = np.zeros((width, height)), deque()
        self.m, self.window, self.omega = m, window, omega

    def _add(self, u, v, sign):
        half = (self.window - 1) // 2
        for i in range(max(u - half, 0), min(u + half + 1, self.map.shape[0])):
            for j in range(max(v - half, 0), min(v + half + 1, self.map.shape[1])):
                self.map[i, j] += sign * (self.window - (abs(i - u) + abs(j - v)) + 1)  # equation 2

    def attracts_attention(self, u, v):
        self.events.append((u, v))
        self._add(u, v, 1)
        if len(self.events) > self.m:
            self._add(*self.events.popleft(), -1)
        return self.map[u, v] / self.map.max() >= self.omega


@dataclass(eq=False)
class Cluster:
    number: int
    born: int
    average: tuple
    events: list  # Θ, as (serial number, u, v)


class Clustering:
    """Algorithm 2. Events that share a time are told apart by their order. `update` gives the event's cluster."""

    def __init__(self, m=100, kappa=100, r=10, alpha=0.9):
        self.b2, self.kappa, self.r, self.alpha = deque(maxlen=m), kappa, r, alpha
        self.clusters, self.serial, self.made = [], 0, 0
        self.random = random.Random(0)

    def _is_near(self, cluster, u, v):
        samples = self.random.sample(cluster.events, min(self.kappa, len(cluster.events)))
        return any(abs(i - u) + abs(j - v) < self.r for i, j in [cluster.average, *(e[1:] for e in samples)])

    def update(self, t, u, v):
        self.serial += 1
        self.b2.append(self.serial)
        for cluster in self.clusters:
            cluster.events = [event for event in cluster.events if event[0] >= self.b2[0]]
        self.clusters = [cluster for cluster in self.clusters if cluster.events]
        near = [cluster for cluster in self.clusters if self._is_near(cluster, u, v)]
        if not near:
            cluster, self.made = Cluster(self.made, t, (u, v), []), self.made + 1
            self.clusters.append(cluster)
        else:
            cluster = near[0]
            for other in near[1:]:
                cluster.events += other.events
                self.clusters.remove(other)
            pairs = zip((u, v), cluster.average, strict=True)
            cluster.average = tuple(self.alpha * x + (1 - self.alpha) * mean for x, mean in pairs)  # equation 1
        cluster.events.append((self.serial, u, v))
        return cluster


def monitor(events, width, height, sampled):
    """Figure 2a. Gives (t, cluster number, centroid, box) every 10 ms for each cluster that is an intruder."""
    corners, trackers = StarEFast(width, height), [Tracker(), Tracker()]
    attention, clustering = AttentionPriorityMap(width, height), Clustering()
    due, updated, tracks = events[0][0] // 10_000 * 10_000 + 10_000, False, {}
    for event, is_sampled in zip(events, sampled, strict=True):
        t, u, v, p = event
        while t >= due:
            for cluster in clustering.clusters if updated else []:
                held = sum(owner is cluster and seen >= due - 50_000 for seen, owner in tracks.values())
                if held >= 2 and len(cluster.events) >= 15 and cluster.born <= due - 10_000:
                    points = np.array(cluster.events)[:, 1:]
                    yield due, cluster.number, *points.mean(axis=0), *points.min(axis=0), *points.max(axis=0)
            due, updated = due + 10_000, False
        track = trackers[p].update(t, u, v) if corners.is_corner(event) else None
        attended = is_sampled and attention.attracts_attention(u, v)
        if attended or track is not None:
            cluster, updated = clustering.update(t, u, v), True
            if track is not None:
                tracks[p, track] = t, cluster
