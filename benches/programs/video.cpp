// OpenCV calls on a video file. Arguments: frames, width, height, and what to do.
#include <opencv2/videoio.hpp>
#include <string>
#include "vision.h"

static const char *INPUT = "input.avi";

int main(int argc, char **argv) {
    int frames = size_argument(argc, argv, 1);
    cv::Size size(size_argument(argc, argv, 2), size_argument(argc, argv, 3));
    std::string chain = argc > 4 ? argv[4] : "";
    cv::Mat frame, first, second, third;
    Hog hog;
    long sum = 0;
    if (chain == "make") {
        cv::VideoWriter writer(INPUT, cv::VideoWriter::fourcc('X', 'V', 'I', 'D'), 25, size);
        for (int time = 0; time < frames; time++) writer << scene(size, time);
    } else if (chain == "hog") {
        cv::VideoCapture capture(INPUT);
        cv::VideoWriter writer("output.avi", cv::VideoWriter::fourcc('X', 'V', 'I', 'D'), 25, size, false);
        for (int time = 0; time < frames && capture.read(frame); time++) {
            hog.run(frame);
            hog.bins.convertTo(first, CV_8U, 28);
            writer << first;
        }
        hog.print();
    } else {
        cv::VideoCapture capture(INPUT);
        for (int time = 0; time < frames && capture.read(frame); time++) {
            cv::medianBlur(frame, first, 5);
            cv::filter2D(first, second, -1, cv::Mat(7, 7, CV_32F, cv::Scalar(0.02)));
            cv::morphologyEx(second, third, cv::MORPH_GRADIENT, cv::getStructuringElement(cv::MORPH_ELLIPSE, cv::Size(15, 15)));
            sum += third.at<uchar>(time % size.height, 3 * (time % size.width));
        }
        print_mat(first), print_mat(second), print_mat(third);
    }
    printf("%ld\n", sum);
}
