/* One producer and its consumers, in one thread. Prints what it measured to stderr, as JSON. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "producer.h"

#define USAGE                                                                                      \
    "usage: bench_load pipe|http|nats|jetstream [--port N] [--output ROUTE] [--consumers N]\n"     \
    "       [--tuples N] [--seconds N] [--window TUPLES] [--per-second TUPLES] [--output-port N]"
#define READ_BYTES (256 * 1024)
#define EVENTS 64
#define PATIENCE_MS 30000
#define SECOND_NS 1000000000U

struct plan {
    const struct protocol *protocol;
    struct endpoint endpoint;
    uint64_t consumers;
    uint64_t tuples;
    uint64_t seconds;    /* if not 0, stop sending after so long */
    uint64_t window;     /* how far the producer may be ahead of the average consumer */
    uint64_t per_second; /* if not 0, send tuples one by one, and time each */
};

struct load {
    struct plan plan;
    int epoll_fd;
    struct producer producer;
    struct consumer *consumers;
    struct frames expected;
    uint64_t checked_bytes; /* by all consumers together */
};

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static uint64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        err(EXIT_FAILURE, "calloc");
    return memory;
}

static struct plan read_plan(int argc, char **argv)
{
    struct plan plan = {.endpoint.output = "tuples", .consumers = 1, .tuples = 1, .window = 1};
    uint64_t port = 0;
    uint64_t output_port = 0;
    uint64_t *const numbers[] = {&port,        &plan.consumers,  &plan.tuples, &plan.seconds,
                                 &plan.window, &plan.per_second, &output_port};
    static const struct option options[] = {{"port", required_argument, NULL, 0},
                                            {"consumers", required_argument, NULL, 0},
                                            {"tuples", required_argument, NULL, 0},
                                            {"seconds", required_argument, NULL, 0},
                                            {"window", required_argument, NULL, 0},
                                            {"per-second", required_argument, NULL, 0},
                                            {"output-port", required_argument, NULL, 0},
                                            {"output", required_argument, NULL, 'o'},
                                            {0}};
    for (int found = 0, at = 0; (found = getopt_long(argc, argv, "", options, &at)) != -1;)
        if (found == 0)
            *numbers[at] = strtoull(optarg, NULL, 10);
        else if (found == 'o')
            plan.endpoint.output = optarg;
        else
            errx(2, USAGE);
    plan.endpoint.port = (uint16_t)port;
    plan.endpoint.output_port = (uint16_t)(output_port ? output_port : port);
    plan.protocol = optind == argc - 1 ? protocol_find(argv[optind]) : NULL;
    if (!plan.protocol || plan.consumers == 0 || plan.tuples == 0 || plan.window == 0)
        errx(2, USAGE);
    return plan;
}

static void watch(const struct load *load, int fd, uint32_t events, struct consumer *consumer)
{
    struct epoll_event event = {.events = events, .data.ptr = consumer};
    if (fcntl(fd, F_SETFL, O_NONBLOCK) != 0 ||
        epoll_ctl(load->epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
        err(EXIT_FAILURE, "cannot watch descriptor %d", fd);
}

static void open_load(struct load *load)
{
    const struct plan *plan = &load->plan;
    load->epoll_fd = epoll_create1(0);
    frames_init(&load->expected, plan->protocol->received_prefix, plan->protocol->suffix);
    load->consumers = allocate(plan->consumers, sizeof *load->consumers);
    for (size_t i = 0; i < plan->consumers; i++) {
        load->consumers[i].fd = plan->protocol->open_consumer(&plan->endpoint);
        watch(load, load->consumers[i].fd, EPOLLIN, &load->consumers[i]);
    }
    producer_open(&load->producer, plan->protocol, &plan->endpoint);
    watch(load, load->producer.fd, EPOLLOUT | EPOLLET, NULL);
}

static void consume(struct load *load, struct consumer *consumer)
{
    static char input[READ_BYTES];
    ssize_t size = read(consumer->fd, input, sizeof input);
    if (size < 0 && errno == EAGAIN)
        return;
    uint64_t before = consumer->checked_bytes;
    if (size <= 0)
        errx(EXIT_FAILURE, "a consumer was cut off after %" PRIu64 " tuples",
             before / load->expected.frame_bytes);
    load->plan.protocol->check(consumer, &load->expected, (struct span){input, (size_t)size});
    load->checked_bytes += consumer->checked_bytes - before;
}

/* To the average consumer. None can get more than was sent, so at the end this holds for each. */
static uint64_t delivered(const struct load *load)
{
    return load->checked_bytes / load->plan.consumers / load->expected.frame_bytes;
}

/* One write towards having sent `tuples`, and one read for each consumer that has input. */
static void step(struct load *load, uint64_t tuples)
{
    int timeout_ms = producer_send(&load->producer, tuples) == PROGRESS_MORE ? 0 : PATIENCE_MS;
    struct epoll_event events[EVENTS];
    int count = epoll_wait(load->epoll_fd, events, EVENTS, timeout_ms);
    if (count == 0 && timeout_ms > 0)
        errx(EXIT_FAILURE, "nothing came after tuple %" PRIu64, delivered(load));
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            consume(load, events[i].data.ptr);
}

static void measure_rate(struct load *load)
{
    const struct plan *plan = &load->plan;
    uint64_t started_ns = now_ns();
    uint64_t used_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t last = plan->tuples;
    uint64_t goal = 0;
    while (delivered(load) < last) {
        /* The goal moves by half a window or more, which keeps the writes large. */
        if (goal - delivered(load) <= plan->window / 2)
            goal = MIN(delivered(load) + plan->window, last);
        if (plan->seconds != 0 && now_ns() - started_ns >= plan->seconds * SECOND_NS)
            last = goal;
        step(load, goal);
    }
    double took_ns = (double)(now_ns() - started_ns);
    used_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - used_ns;
    (void)fprintf(stderr, "{\"tuples\": %" PRIu64 ", \"seconds\": %.6f, \"busy\": %.3f}\n", last,
                  took_ns / SECOND_NS, (double)used_ns / took_ns);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void measure_latency(struct load *load)
{
    uint64_t count = load->plan.tuples;
    uint64_t *took_ns = allocate(count, sizeof *took_ns);
    uint64_t started_ns = now_ns();
    for (uint64_t i = 0; i < count; i++) {
        uint64_t due_ns = started_ns + i * SECOND_NS / load->plan.per_second;
        struct timespec due = {(time_t)(due_ns / SECOND_NS), (long)(due_ns % SECOND_NS)};
        (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        uint64_t sent_ns = now_ns();
        while (delivered(load) <= i)
            step(load, i + 1);
        took_ns[i] = now_ns() - sent_ns;
    }
    qsort(took_ns, count, sizeof *took_ns, compare_numbers);
    (void)fprintf(stderr, "{\"p50_ns\": %" PRIu64 ", \"p99_ns\": %" PRIu64 "}\n",
                  took_ns[count / 2], took_ns[count * 99 / 100]);
    free(took_ns);
}

int main(int argc, char **argv)
{
    static struct load load;
    load.plan = read_plan(argc, argv);
    (void)signal(SIGPIPE, SIG_IGN);
    open_load(&load);
    if (load.plan.per_second != 0)
        measure_latency(&load);
    else
        measure_rate(&load);
    return EXIT_SUCCESS;
}
