// Opens its connections, prints {}, then answers each line of standard input with a line of JSON:
//
//   warm COUNT               sends COUNT requests, taking the keys in the file's order
//   sign COUNT               signs the next COUNT requests now, so that sending them is cheap
//   run SECONDS COUNT RATE   sends until either limit, with keys drawn at random; RATE is per second, or 0 for flat out
//   wait SECONDS             stays idle, and fails if the server has closed a connection
//
// It ends with its input, or after --lifetime seconds.
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "load.h"

static void obey(const char *line) {
  struct plan plan = {.seconds = options.lifetime};
  if (sscanf(line, "warm %" SCNu64, &plan.requests) == 1) {
    plan.keys_in_order = true;
    traffic_run(plan);
  } else if (sscanf(line, "run %lf %" SCNu64 " %lf", &plan.seconds, &plan.requests, &plan.rate) == 3 &&
             plan.seconds > 0 && isfinite(plan.seconds) && plan.rate >= 0) {
    traffic_run(plan);
  } else if (sscanf(line, "sign %" SCNu64, &plan.requests) == 1) {
    traffic_sign_ahead(plan.requests);
    puts("{}");
  } else if (sscanf(line, "wait %lf", &plan.seconds) == 1) {
    traffic_wait(plan.seconds);
    puts("{}");
  } else {
    fail("unknown command: %s", line);
  }
}

int main(int count, char **arguments) {
  options_read(count, arguments);
  alarm(options.lifetime);
  signal(SIGPIPE, SIG_IGN);
  setvbuf(stdout, NULL, _IOLBF, 0);
  keys_read();
  signing_start();
  traffic_start();
  puts("{}");
  for (char line[128]; fgets(line, sizeof line, stdin);) obey(line);
  return 0;
}
