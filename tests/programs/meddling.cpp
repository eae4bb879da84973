// Programs that could notice a call being put off, or a frame being read ahead or written behind. The argument picks one.
#include <atomic>
#include <csignal>
#include <opencv2/videoio.hpp>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include "vision.h"

using cv::Mat;

static const cv::Size SIZE(321, 203);
static const int FRAMES = 40;

static void between_calls() {
    Mat grey, across, down, sum;
    for (int time = 0; time < FRAMES; time++) {
        Mat frame = scene(SIZE, time);
        cv::cvtColor(frame, grey, cv::COLOR_BGR2GRAY);
        int seen = grey.at<uchar>(50, 50);
        cv::Sobel(grey, across, CV_16S, 1, 0);
        grey.at<uchar>(60, 60) = time;
        cv::Sobel(grey, down, CV_16S, 0, 1);
        // It looks only late, when the chain has long been learned.
        if (time > 30) seen += down.at<short>(59, 60);
        cv::add(across, down, sum);
        cv::absdiff(sum, across, sum);
        cv::add(sum(cv::Rect(0, 0, 200, 100)), down(cv::Rect(9, 9, 200, 100)), across(cv::Rect(5, 5, 200, 100)));
        printf("%d ", seen), print_mat(sum), print_mat(across);
    }
}

static void changing() {
    Hog hog;
    for (int time = 0; time < 2 * FRAMES; time++) {
        Mat frame = scene(time / 10 % 2 ? SIZE : SIZE + cv::Size(30, 1), time);
        try {
            hog.run(time % 17 == 16 ? Mat() : frame);
            cv::add(hog.grey, time % 13 == 12 ? frame : hog.bins, hog.half_turn);
        } catch (const cv::Exception &error) {
            printf("%d %s\n", error.code, error.func.c_str());
        }
        hog.print();
    }
}

// The window touches each edge in turn, where a filter's border changes from real pixels to made-up ones.
static void moving() {
    Mat whole = scene(SIZE + cv::Size(20, 12), 0), grey, blurred, across;
    for (int time = 0; time < 8 * FRAMES; time++) {
        Mat window = whole(cv::Rect(cv::Point(time % 21, time % 13), SIZE));
        cv::cvtColor(window, grey, cv::COLOR_BGR2GRAY);
        cv::Sobel(grey, across, CV_16S, 1, 0);
        print_mat(across);
        cv::blur(window, blurred, cv::Size(3, 3));
        print_mat(blurred);
    }
}

// The second thread reads a result as soon as a plain store says that it is there.
static void threads() {
    std::atomic<int> ready(-1), checked(-1);
    Mat grey, across, down;
    long sum = 0;
    std::thread reader([&] {
        Hog hog;
        for (int time = 0; time < FRAMES; time++) {
            while (ready.load(std::memory_order_acquire) < time) continue;
            sum += across.at<short>(100, 100 + time);
            checked.store(time, std::memory_order_release);
            hog.run(scene(SIZE, time));
        }
        hog.print();
    });
    for (int time = 0; time < FRAMES; time++) {
        Mat frame = scene(SIZE, 9 * time);
        cv::cvtColor(frame, grey, cv::COLOR_BGR2GRAY);
        cv::Sobel(grey, across, CV_16S, 1, 0);
        ready.store(time, std::memory_order_release);
        cv::Sobel(grey, down, CV_16S, 0, 1);
        while (checked.load(std::memory_order_acquire) < time) std::this_thread::yield();
    }
    reader.join();
    printf("%ld ", sum), print_mat(down);
}

static void video(const std::string &way) {
    cv::VideoCapture capture("input.avi");
    cv::VideoWriter writer("output.avi", cv::VideoWriter::fourcc('X', 'V', 'I', 'D'), 25, SIZE);
    Mat frame, smooth, boxed;
    for (int time = 0; capture.read(frame); time++) {
        printf("%g %g %g ", capture.get(cv::CAP_PROP_POS_FRAMES), capture.get(cv::CAP_PROP_POS_MSEC), capture.get(cv::CAP_PROP_FPS));
        if (way == "draws" && time % 3 == 2) frame.at<uchar>(100, 100) ^= 255;
        cv::medianBlur(frame, smooth, way == "draws" && time % 7 == 6 ? 9 : 7);
        cv::medianBlur(smooth, boxed, 11);
        writer << boxed;
        print_mat(boxed);
        fflush(stdout);
        if (way == "seeks") {
            if (time == 12 || time == 30 || time == 31) capture.set(cv::CAP_PROP_POS_FRAMES, time == 12 ? 40 : time - 30);
            if (time == 30) printf("%g %d ", capture.get(cv::CAP_PROP_POS_MSEC), capture.retrieve(frame)), print_mat(frame);
            if (time == 50) printf("%d %d ", capture.set(cv::CAP_PROP_FRAME_WIDTH, 100), capture.grab());
            if (time == 60) capture.release(), capture.open("input.avi");
        }
        if (time != 45) continue;
        if (way == "returns") return;
        if (way == "exit") exit(3);
        if (way == "_exit") _exit(4);
        if (way == "abort") abort();
        if (way == "kill") printf("%d\n", signal(SIGTERM, SIG_DFL) == SIG_DFL), fflush(stdout), kill(getpid(), SIGTERM), pause();
        if (way == "fault") *(volatile int *)0 = 1;
        if (way == "exec") execlp("true", "true", NULL);
        if (way == "fork" && !fork()) _exit(0);
        if (way == "fork") wait(NULL);
    }
}

int main(int argc, char **argv) {
    std::string way = argc > 1 ? argv[1] : "";
    if (way == "moving") return moving(), 0;
    way == "between" ? between_calls() : way == "changing" ? changing() : way == "threads" ? threads() : video(way);
}
