// Frames, checksums and the HOG calls, for the OpenCV programs.
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include "common.h"

// Shapes that move over a noisy slope.
static inline cv::Mat scene(cv::Size size, int time) {
    cv::Mat frame(size, CV_8UC3);
    cv::RNG noise(7);
    for (int y = 0; y < size.height; y++) {
        uchar *row = frame.ptr(y);
        for (int x = 0; x < 3 * size.width; x++) row[x] = (x / 3 + 2 * time) / 6 + y / 5 + 40 * (x % 3) + noise(12);
    }
    for (int shape = 0; shape < 24; shape++) {
        cv::Point centre((noise(size.width) + time * (shape % 7)) % size.width, (noise(size.height) + time * (shape % 3)) % size.height);
        cv::Scalar colour(noise(256), noise(256), noise(256));
        if (shape % 2) cv::circle(frame, centre, 10 + noise(size.height / 8), colour, -1);
        else cv::rectangle(frame, centre, centre + cv::Point(noise(200), noise(120)), colour, -1);
    }
    return frame;
}

static inline void print_mat(const cv::Mat &mat) {
    cv::Mat dense = mat.isContinuous() ? mat : mat.clone();
    printf("%dx%d %d ", dense.cols, dense.rows, dense.type());
    print_checksum(dense.data, dense.total() * dense.elemSize());
}

// The bin, of nine, that each pixel's gradient falls in.
struct Hog {
    cv::Mat grey, across, down, magnitude, angle, upper, half_turn, folded, wrap, wrapped, bins;

    void run(const cv::Mat &frame) {
        cv::cvtColor(frame, grey, cv::COLOR_BGR2GRAY);
        cv::Sobel(grey, across, CV_32F, 1, 0);
        cv::Sobel(grey, down, CV_32F, 0, 1);
        cv::cartToPolar(across, down, magnitude, angle, true);
        cv::threshold(angle, upper, 180, 180, cv::THRESH_BINARY);
        cv::convertScaleAbs(upper, half_turn);
        cv::subtract(angle, half_turn, folded, cv::noArray(), CV_32F);
        cv::threshold(folded, wrap, 170, -180, cv::THRESH_BINARY);
        cv::add(folded, wrap, wrapped);
        cv::divide(wrapped, cv::Scalar(20), bins, 1, CV_8U);
    }

    void print() const {
        for (const cv::Mat &mat : {grey, across, down, magnitude, angle, upper, half_turn, folded, wrap, wrapped, bins}) print_mat(mat);
    }
};
