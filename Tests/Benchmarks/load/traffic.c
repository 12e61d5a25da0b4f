// Decides when each request leaves and on which connection, and reports what came back.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <time.h>

#include "load.h"

enum { OPENING_AT_ONCE = 16, PATIENCE_MILLISECONDS = 30000, MOST_LATENCIES = 50000000 };

static int epoll, timer;

// A queue in which a connection appears once for each further request that it may carry.
static struct {
  struct connection **items;
  size_t first, count, capacity;
} room;

static struct {
  struct request *items;
  size_t next, count;
} ahead;

static struct run {
  struct plan plan;
  double start;
  uint64_t sent, answered, body_bytes;
  float *latencies;
} run;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static double due_time(uint64_t number) { return run.start + number / run.plan.rate; }

static void add_room(struct connection *connection) {
  if (room.count == room.capacity) fail("an answer came that nobody asked for");
  room.items[(room.first + room.count++) % room.capacity] = connection;
}

static void send_request(struct connection *connection, uint64_t number) {
  static struct request fresh;
  struct request *request = ahead.next < ahead.count ? &ahead.items[ahead.next++] : &fresh;
  if (request == &fresh) request_sign(request, run.plan.keys_in_order ? &keys[number % key_count] : key_draw());
  (options.http2 ? http2_queue : http1_send)(connection, request, number);
  connection->needs_flush = options.http2;
}

static void flush(struct connection *connection) {
  if (connection->session) http2_flush(connection);
  connection->needs_flush = false;
}

// Only an answer proves that the server has finished its side of the handshake, so every connection asks for one.
void on_established(struct connection *connection) { send_request(connection, run.answered); }

void on_body(size_t length) { run.body_bytes += length; }

// Latency counts from when a request was due, so a stall is charged to every request that it delays.
void on_answer(struct connection *connection, uint64_t number) {
  add_room(connection);
  if (run.latencies) run.latencies[number] = (now() - due_time(number)) * 1e6;
  run.answered++;
}

static bool has_more_to_send(void) {
  return run.sent < run.plan.requests && (run.plan.rate || now() < run.start + run.plan.seconds);
}

static void send_what_is_due(void) {
  size_t first = room.first, count = 0;
  for (; room.count && has_more_to_send() && (!run.plan.rate || due_time(run.sent) <= now()); count++) {
    struct connection *connection = room.items[room.first];
    room.first = (room.first + 1) % room.capacity, room.count--;
    uint64_t number = run.sent++;
    if (options.reconnect) connection_open(connection);
    else send_request(connection, number);
  }
  for (size_t index = 0; index < count; index++) {
    struct connection *connection = room.items[(first + index) % room.capacity];
    if (connection->needs_flush) flush(connection);
  }
}

static void wake_at(double time) {
  struct itimerspec setting = {.it_value = {(time_t)time, (long)((time - (time_t)time) * 1e9)}};
  if (timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL)) fail("cannot set a timer: %m");
}

// Returns false if nothing happened in that time.
static bool handle_events(int milliseconds) {
  struct epoll_event events[256];
  int count = epoll_wait(epoll, events, 256, milliseconds);
  if (count < 0 && errno != EINTR) fail("epoll_wait: %m");
  for (int index = 0; index < count; index++) {
    struct connection *connection = events[index].data.ptr;
    if (connection) connection_wake(connection);
    send_what_is_due();
    if (connection) flush(connection);
  }
  return count != 0;
}

static void wait_for_progress(void) {
  if (!handle_events(PATIENCE_MILLISECONDS)) fail("%" PRIu64 " requests got no answer", run.sent - run.answered);
}

void traffic_start(void) {
  struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
  epoll = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
  if (epoll_ctl(epoll, EPOLL_CTL_ADD, timer, &interest)) fail("cannot make the event loop: %m");
  connections_start(epoll);
  room.capacity = (size_t)options.connections * options.streams;
  room.items = allocate(room.capacity, sizeof *room.items);
  struct connection *connections = allocate(options.connections, sizeof *connections);
  while (run.answered < (uint64_t)options.connections) {
    while (run.sent < (uint64_t)options.connections && run.sent - run.answered < OPENING_AT_ONCE)
      connection_open(&connections[run.sent++]);
    wait_for_progress();
  }
  while (room.count < room.capacity) add_room(&connections[room.count % options.connections]);
}

void traffic_sign_ahead(size_t count) {
  free(ahead.items);
  ahead.items = allocate(count, sizeof *ahead.items);
  ahead.next = 0, ahead.count = count;
  for (size_t index = 0; index < count; index++) request_sign(&ahead.items[index], key_draw());
}

static int compare(const void *left, const void *right) {
  float difference = *(const float *)left - *(const float *)right;
  return (difference > 0) - (difference < 0);
}

static float percentile(double share) { return run.latencies[(size_t)(share * (run.answered - 1))]; }

static void report(void) {
  printf("{\"requests\": %" PRIu64 ", \"body_bytes\": %" PRIu64 ", \"seconds\": %.6f", run.answered, run.body_bytes,
         now() - run.start);
  if (run.latencies && run.answered) {
    qsort(run.latencies, run.answered, sizeof *run.latencies, compare);
    printf(", \"p50\": %.1f, \"p99\": %.1f, \"p99.9\": %.1f, \"max\": %.1f", percentile(0.5), percentile(0.99),
           percentile(0.999), percentile(1));
  }
  puts("}");
}

void traffic_run(struct plan plan) {
  if (plan.rate * plan.seconds > MOST_LATENCIES) fail("too many requests for one run at a fixed rate");
  if (plan.rate && plan.rate * plan.seconds < plan.requests) plan.requests = plan.rate * plan.seconds;
  run = (struct run){.plan = plan, .latencies = plan.rate ? allocate(plan.requests, sizeof(float)) : NULL};
  run.start = now();
  for (send_what_is_due(); run.answered < run.sent || (plan.rate && has_more_to_send());) {
    if (plan.rate && room.count && has_more_to_send()) wake_at(due_time(run.sent));
    wait_for_progress();
  }
  report();
  free(run.latencies);
  run = (struct run){0};
}

void traffic_wait(double seconds) {
  for (double end = now() + seconds; now() < end;) handle_events(10);
}
