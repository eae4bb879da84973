// The program that these files are about. Its argument says what it does: loops, images, library, record or video.
#include <cstdio>
#include <opencv2/core/hal/hal.hpp>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>
#include <string>

static void digest(const cv::Mat &mat) {
    unsigned long sum = 0;
    for (const uchar *at = mat.datastart; at < mat.dataend; at++) sum = sum * 1000003 + *at;
    printf("%016lx\n", sum);
}

static cv::Mat noise(int rows, int columns, int type) {
    cv::Mat mat(rows, columns, type);
    cv::randu(mat, 0, 255);
    return mat;
}

// The first nest can be accelerated. The second cannot, because each step needs the one before.
static void loops() {
    constexpr int N = 400;
    cv::Mat a = noise(N, N, CV_64F), b = noise(N, N, CV_64F), c = noise(N, N, CV_64F);
    double *left = a.ptr<double>(), *right = b.ptr<double>(), *product = c.ptr<double>();
    for (int round = 0; round < 4; round++)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
                for (int k = 0; k < N; k++) product[i * N + j] += left[i * N + k] * right[k * N + j];
    double value = product[0];
    for (int step = 0; step < 20000000; step++) value = 1 / (1 + value);
    product[0] = value;
    digest(c);
}

static void images() {
    cv::Mat frame = noise(24, 48, CV_8UC3), grey, inverted, bright;
    for (int time = 0; time < 40; time++) {
        cv::cvtColor(frame, grey, cv::COLOR_BGR2GRAY);
        cv::bitwise_not(grey, inverted);
        cv::threshold(inverted, bright, 100, 255, cv::THRESH_TOZERO);
    }
    digest(grey), digest(inverted), digest(bright);
}

// The built-in catalogue has no kernel for either function.
static void library() {
    cv::Mat frame = noise(200, 200, CV_8UC3), numbers = noise(200, 200, CV_32F), roots = numbers.clone(), green;
    for (int time = 0; time < 40; time++) {
        cv::extractChannel(frame, green, 1);
        frame.data[time] = green.data[time];
    }
    for (int time = 0; time < 40; time++) cv::hal::sqrt32f(numbers.ptr<float>(), roots.ptr<float>(), 40000);
    digest(green), digest(roots);
}

static void record() {
    cv::VideoWriter writer("input.avi", cv::VideoWriter::fourcc('X', 'V', 'I', 'D'), 25, {320, 200});
    for (int time = 0; time < 16; time++) writer << noise(200, 320, CV_8UC3);
}

static void video() {
    cv::VideoCapture capture("input.avi");
    cv::Mat frame, smooth, grey;
    while (capture.read(frame)) {
        cv::medianBlur(frame, smooth, 7);
        cv::cvtColor(smooth, grey, cv::COLOR_BGR2GRAY);
    }
    digest(grey);
}

int main(int, char **argv) {
    std::string work = argv[1];
    if (work == "loops") loops();
    if (work == "images") images();
    if (work == "library") library();
    if (work == "record") record();
    if (work == "video") video();
}
