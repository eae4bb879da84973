// Programs that watch the side of library calls: from signal handlers, through flags, faults, the heap and files. The
// argument picks one.
#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <fcntl.h>
#include <map>
#include <opencv2/videoio.hpp>
#include <string>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include "vision.h"

using cv::Mat;

static const cv::Size SIZE(320, 200);
static const int ROUNDS = 40;
static Mat first, second, third;
static volatile int step, wanted, early, elsewhere, looks;
static sigjmp_buf escape;

// The library's threads exist, and a signal for the process must still go to the first.
static void handlers() {
    static pthread_t main_thread = pthread_self();
    // A store to the stack does not end a chain.
    volatile int own_step = 0;
    static volatile int &step = own_step;
    struct sigaction action = {};
    // Were the signal blocked in its handler, the next would go to another thread even alone.
    action.sa_flags = SA_NODEFER;
    action.sa_handler = [](int) {
        looks++;
        if (!pthread_equal(pthread_self(), main_thread)) elsewhere++;
        else if (step == 1 && first.at<uchar>(199, 319) != wanted || step == 2 && second.at<uchar>(199, 319) != 255 - wanted) early++;
    };
    sigaction(SIGALRM, &action, nullptr);
    Mat source(SIZE, CV_8U);
    cv::parallel_for_(cv::Range(0, 8), [](const cv::Range &) { usleep(2000); });
    itimerval often = {{0, 150}, {0, 150}}, never = {};
    for (int round = 0; round < 3000; round++) {
        if (round == 1000) setitimer(ITIMER_REAL, &often, nullptr);
        source = round % 200, wanted = 2 * (round % 200) > 255 ? 255 : 2 * (round % 200);
        cv::add(source, source, first);
        own_step = 1;
        cv::bitwise_not(first, second);
        own_step = 2;
        cv::bitwise_xor(first, second, third);
        own_step = 0;
    }
    setitimer(ITIMER_REAL, &never, nullptr);
    printf("looked: %d, too early: %d, on another thread: %d\n", looks > 0, early, elsewhere);
}

static void fenced(int *page, int divisor) {
    [[maybe_unused]] volatile int step;
    cv::add(third, third, first);
    step = *(volatile int *)page;
    cv::bitwise_not(first, second);
    step = 100 / divisor;
    cv::bitwise_not(second, second);
}

// Faults between two calls, and inside one.
static void faults() {
    for (int number : {SIGSEGV, SIGFPE}) signal(number, [](int number) { siglongjmp(escape, number); });
    cv::setNumThreads(1);
    size_t bytes = SIZE.area();
    uchar *pixels = (uchar *)mmap(nullptr, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Mat mapped(SIZE, CV_8U, pixels);
    for (volatile int round = 0; round < ROUNDS; round++) {
        third = Mat(SIZE, CV_8U, cv::Scalar(round));
        mprotect(pixels + 8192, 4096, round % 8 == 5 ? PROT_NONE : round % 8 == 6 ? PROT_READ : PROT_READ | PROT_WRITE);
        int caught = sigsetjmp(escape, 1);
        if (!caught) fenced((int *)(pixels + 8192), round % 8 != 7);
        int inside = sigsetjmp(escape, 1);
        if (!inside) cv::absdiff(mapped, third, mapped);
        printf("%d %d %d %d ", caught, inside, pixels[0], pixels[bytes - 1]), print_mat(first), print_mat(second);
    }
}

// The output is the input, some rows further on and at another address.
static void mirrored() {
    size_t shift = 4 * 60 * SIZE.width, bytes = 4 * SIZE.area() + shift;
    int file = memfd_create("pixels", 0);
    if (ftruncate(file, bytes)) return;
    auto view = [&] { return (uchar *)mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0); };
    Mat input(SIZE, CV_32F, view()), output(SIZE, CV_32F, view() + shift), apart(SIZE, CV_32F);
    for (int round = 0; round < ROUNDS; round++) {
        cv::RNG(round).fill(input, cv::RNG::UNIFORM, 0, 256);
        Mat &target = round < 20 ? apart : output;
        cv::cornerHarris(input, target, 2, 3, 0.04);
        print_mat(target);
    }
}

static Mat floats(int seed, int depth) {
    Mat made(SIZE, depth);
    cv::RNG(seed).fill(made, cv::RNG::UNIFORM, -50, 50);
    return made;
}

// Odd values come only in some rounds, after the kernels have been compared with the library.
static void odd_values() {
    cv::setNumThreads(1);
    Mat length, angle, bytes, whole;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        Mat a = floats(round, CV_32F), b = floats(round + 99, CV_32F), sum = a.clone();
        int kind = round < 20 ? 0 : round % 8;
        for (int at = 7; at < SIZE.area(); at += 997) {
            if (kind == 1) a.at<unsigned>(at) = 0x7fc00000 + at, b.at<unsigned>(at) = 0xffc00001 + 2 * at;
            if (kind == 2) sum.at<unsigned>(at) = 0x7f800001 + at, b.at<unsigned>(at + at % 2) = 0x7fc00123;
            if (kind == 3) a.at<float>(at) = INFINITY, b.at<float>(at) = -INFINITY;
            if (kind == 4) a.at<float>(at) = 3e38, b.at<float>(at) = 0;
            if (kind == 5) a.at<float>(at) = b.at<float>(at) = 1e-30;
        }
        auto flags = [&] {
            printf("%x ", fetestexcept(FE_ALL_EXCEPT));
            feclearexcept(kind == 6 ? FE_ALL_EXCEPT : FE_ALL_EXCEPT & ~FE_INEXACT);
        };
        flags(), cv::add(sum, b, sum), cv::multiply(a, sum, sum);
        flags(), cv::addWeighted(a, 0.3, b, 0.7, 1, first);
        flags(), cv::divide(a, b, second, 3);
        flags(), cv::cartToPolar(a, b, length, angle);
        flags(), cv::Sobel(a, third, CV_32F, 1, 0, 3, 0.3);
        flags(), a.convertTo(bytes, CV_8U);
        flags(), cv::divide(bytes, bytes, whole);
        flags();
        for (const Mat &mat : {sum, first, second, length, angle, third, bytes, whole}) print_mat(mat);
    }
}

// The stack has little room, and nothing is mapped above or below it.
static void coroutine() {
    static ucontext_t outside, inside;
    static auto body = [] { cv::bitwise_not(first, second), cv::bitwise_xor(first, second, third); };
    cv::setNumThreads(1);
    first = Mat(SIZE, CV_8U, cv::Scalar(5)), body();
    size_t bytes = 12288;
    char *stack = (char *)mmap(nullptr, bytes + 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 4096;
    mprotect(stack, bytes, PROT_READ | PROT_WRITE);
    for (int round = 0; round < 2000; round++) {
        first = round % 256;
        getcontext(&inside);
        inside.uc_stack = {stack, 0, bytes}, inside.uc_link = &outside;
        makecontext(&inside, body, 0), swapcontext(&outside, &inside);
        if (round % 100 == 0) print_mat(second);
    }
}

// The request is pending during all the calls, none of which is a point of cancellation.
static void cancelled() {
    cv::setNumThreads(1);
    static int rounds;
    Mat frame = scene(SIZE, 0);
    Hog hog;
    hog.run(frame);
    std::thread([&] {
        struct Farewell { ~Farewell() { step = 7; } } farewell;
        pthread_cancel(pthread_self());
        for (; rounds < 200; rounds++) hog.run(frame);
        pthread_testcancel();
    }).join();
    printf("%d %d ", rounds, step), hog.print();
}

// The file is looked at after most frames, and each time in another way.
static void growing() {
    cv::VideoWriter writer("output.avi", cv::VideoWriter::fourcc('M', 'J', 'P', 'G'), 25, SIZE * 2);
    int file = open("output.avi", O_RDONLY);
    Mat frame(SIZE * 2, CV_8UC3);
    std::vector<long> sizes;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        cv::randu(frame, 0, 256);
        writer << frame;
        struct stat about;
        if (round % 4 == 1) stat("output.avi", &about), sizes.push_back(about.st_size);
        if (round % 4 == 2) sizes.push_back(lseek(file, 0, SEEK_END));
        if (round > 60 && round % 4 == 3 && system("wc -c < output.avi")) return;
    }
    for (long size : sizes) printf("%ld ", size);
}

// Frames are marked on standard error, among the decoder's complaints.
static void reading(const std::string &way) {
    cv::VideoCapture capture(way == "damaged" || way == "unasked" ? "damaged.avi" : "copy.avi");
    Mat frame;
    for (int round = 0; round < (way == "unasked" ? 49 : 70); round++) {
        feclearexcept(FE_ALL_EXCEPT);
        bool is_read = capture.read(frame);
        fprintf(stderr, "%d: %d %x\n", round, is_read, fetestexcept(FE_ALL_EXCEPT));
        printf("%g %g ", capture.get(cv::CAP_PROP_POS_FRAMES), capture.get(cv::CAP_PROP_POS_MSEC)), print_mat(frame);
        usleep(3000);
        if (round == 40 && way == "raw") capture.set(cv::CAP_PROP_FORMAT, -1);
        if (round == 40 && way == "rewritten" && system("dd if=damaged.avi of=copy.avi conv=notrunc status=none")) return;
    }
}

int main(int argc, char **argv) {
    std::map<std::string, void (*)()> ways = {{"handlers", handlers},     {"faults", faults},       {"mirrored", mirrored}, {"odd", odd_values},
                                              {"coroutine", coroutine}, {"cancelled", cancelled}, {"growing", growing}};
    ways.count(argv[1]) ? ways[argv[1]]() : reading(argv[1]);
}
