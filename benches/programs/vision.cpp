// Chains of OpenCV calls on frames in memory. Arguments: frames, width, height, and which chain.
#include <string>
#include "vision.h"

int main(int argc, char **argv) {
    int frames = size_argument(argc, argv, 1);
    cv::Size size(size_argument(argc, argv, 2), size_argument(argc, argv, 3));
    std::string chain = argc > 4 ? argv[4] : "";
    cv::Mat first, second, third;
    Hog hog;
    long sum = 0;
    cv::Mat scenes[] = {scene(size, 0), scene(size, 40), scene(size, 80)}, greys[3];
    for (int at = 0; at < 3; at++) cv::extractChannel(scenes[at], greys[at], 1);
    for (int time = 0; time < frames; time++) {
        bool is_last = time == frames - 1;
        if (chain == "harris") {
            cv::cornerHarris(greys[time % 3], first, 2, 3, 0.04);
            cv::normalize(first, second, 0, 255, cv::NORM_MINMAX, CV_32FC1, cv::Mat());
            cv::convertScaleAbs(second, third);
            sum += third.at<uchar>(time % size.height, time % size.width);
            if (is_last) print_mat(first), print_mat(second), print_mat(third);
        } else {
            Hog local, &own = chain == "hog-local" ? local : hog;
            own.run(scenes[time % 3]);
            sum += own.bins.at<uchar>(time % size.height, time % size.width);
            if (is_last) own.print();
        }
    }
    printf("%ld\n", sum);
}
