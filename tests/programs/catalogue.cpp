// Calls each function of the catalogue with many arguments, at odd sizes and on submatrices. The first argument picks a
// group. Each variant is called a few times with fresh pixels, and the last line counts the variants.
#include <functional>
#include <string>
#include "vision.h"

using cv::Mat;
using cv::Scalar;
using cv::Size;

// Whole, a submatrix in the middle, and one at a corner.
enum Layout { WHOLE, INSIDE, CORNER };

static cv::RNG source(1);
static int variants;

static Mat image(Size size, int type, Layout layout, int round) {
    Mat whole(size + (layout == WHOLE ? Size() : Size(23, 9)), type);
    int depth = CV_MAT_DEPTH(type);
    double most = depth == CV_8U ? 256 : depth == CV_16U ? 65536 : depth == CV_16S ? 32768 : 400;
    source.fill(whole, cv::RNG::UNIFORM, Scalar::all(depth == CV_8U || depth == CV_16U ? 0 : -most), Scalar::all(most));
    // Flat areas, ties and zeros.
    whole(cv::Rect(5, 2, 20, 6)).setTo(Scalar::all(round % 2 ? 0 : 100));
    return layout == WHOLE ? whole : whole(cv::Rect(layout == INSIDE ? cv::Point(19, 2) : cv::Point(0, 9), size));
}

using Function = std::function<void(const Mat &, const Mat &, Mat &)>;

// A sequence of sizes and layouts spreads them over the variants.
static void check(int type, Function function, int second_type = -1, int only_layout = -1, Size only_size = {}) {
    static const Size SIZES[] = {{67, 41}, {131, 37}, {96, 33}, {45, 91}, {77, 40}};
    Size size = only_size.empty() ? SIZES[variants % 5] : only_size;
    Layout layout = Layout(only_layout < 0 ? variants % 3 : only_layout);
    variants++;
    Mat result;
    for (int round = 0; round < 7; round++) {
        Mat first = image(size, type, layout, round), second = image(size, second_type < 0 ? type : second_type, layout, 0);
        function(first, second, result);
        print_mat(result);
    }
}

#define CALL(...) [=](const Mat &a, const Mat &b, Mat &out) { __VA_ARGS__; }

static void arithmetic() {
    for (int type : {CV_8UC1, CV_8UC3, CV_16SC1, CV_16UC1, CV_32FC1, CV_64FC1}) {
        check(type, CALL(cv::add(a, b, out)));
        check(type, CALL(cv::subtract(Scalar(40.5, 300, -7), a, out)));
        check(type, CALL(cv::absdiff(a, b, out)));
        check(type, CALL(cv::multiply(a, b, out, 0.013)));
        check(type, CALL(cv::divide(a, b, out, 37)));
        check(type, CALL(cv::divide(a, Scalar::all(20), out, 1, CV_8U)));
        check(type, CALL(a.convertTo(out, type == CV_32FC1 ? CV_16S : CV_32F)));
    }
    for (int type : {CV_8UC1, CV_16SC1, CV_32FC1}) {
        check(type, CALL(cv::absdiff(a, 77.5, out)));
        check(type, CALL(cv::subtract(a, b, out, cv::noArray(), CV_32F)), CV_8UC1);
        check(type, CALL(cv::multiply(a, 1.7, out)));
        check(type, CALL(cv::divide(a, b, out)));
        check(type, CALL(cv::addWeighted(a, 0.3, b, 0.7, 0.2, out)));
        check(type, CALL(cv::addWeighted(a, 0.3, b, 0.7, 0.2, out, type)), -1, WHOLE);
        check(type, CALL(cv::addWeighted(a, 0.3, b, 1, 0, out)));
        check(type, CALL(a.convertTo(out, CV_8U, 0.37, 11.5)));
        check(type, CALL(a.convertTo(out, CV_32F, 1.0 / 255)));
        check(type, CALL(a.convertTo(out, CV_64F, 0.1, 0.3)));
        check(type, CALL(cv::convertScaleAbs(a, out, 0.7, -3)));
    }
    check(CV_8UC1, CALL(cv::multiply(a, b, out)));
    check(CV_32FC1, CALL(cv::multiply(a, b, out)));
    check(CV_32FC3, CALL(out = a.clone(); cv::add(out, b, out)));
}

static void others() {
    for (int type : {CV_8UC1, CV_8UC3, CV_16SC1}) {
        check(type, CALL(cv::bitwise_and(a, b, out)));
        check(type, CALL(cv::bitwise_or(a, Scalar(1, 2, 4), out)));
        check(type, CALL(cv::bitwise_xor(a, b, out)));
        check(type, CALL(cv::bitwise_not(a, out)));
    }
    for (int type : {CV_8UC1, CV_16SC1, CV_16UC1, CV_32FC1})
        for (int kind = 0; kind < 5; kind++) check(type, CALL(printf("%g ", cv::threshold(a, out, 100.25 - (kind == 4) * 0.25, 180.5, kind))));
    for (int code : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})
        check(code == 8 || code == 9 ? CV_8UC1 : code == 1 || code == 3 || code == 5 || code > 9 ? CV_8UC4 : CV_8UC3, CALL(cv::cvtColor(a, out, code)));
    for (int type : {CV_32FC1, CV_64FC1}) check(type, CALL(cv::magnitude(a, b, out)));
    for (bool in_degrees : {false, true})
        for (Size size : {Size(67, 46), Size(131, 37), Size(1031, 9)})
            for (int layout : {WHOLE, INSIDE})
                check(CV_32FC1, CALL(Mat length; cv::cartToPolar(a, b, length, out, in_degrees); print_mat(length)), -1, layout, size);
    for (int type : {CV_8UC1, CV_16SC1, CV_32FC1})
        for (int depth : {CV_8U, CV_32F}) check(type, CALL(cv::normalize(a, out, 255, 3, cv::NORM_MINMAX, depth)));
    auto spoil = [](const Mat &a) {
        Mat spoilt = a.clone();
        for (int at : {0, 5, 100, int(a.total()) - 1}) spoilt.at<float>(at) = NAN;
        return spoilt;
    };
    check(CV_32FC1, CALL(cv::normalize(spoil(a), out, 0, 255, cv::NORM_MINMAX, CV_8U)));
    check(CV_32FC1, CALL(cv::convertScaleAbs(spoil(a), out, 1e9)));
    for (int kind = 0; kind < 5; kind++) check(CV_32FC1, CALL(cv::threshold(spoil(a), out, 0, 1, kind)));
}

static const int BORDERS[] = {cv::BORDER_REFLECT_101, cv::BORDER_REPLICATE, cv::BORDER_CONSTANT, cv::BORDER_REFLECT, cv::BORDER_DEFAULT | cv::BORDER_ISOLATED};

static void derivatives() {
    int turn = 0;
    for (int aperture : {1, 3, 5, 7})
        for (int depth : {CV_8U, CV_16S, CV_32F}) {
            int border = BORDERS[turn++ % 5], order = turn % 4;
            check(turn % 2 ? CV_8UC1 : CV_8UC3, CALL(cv::Sobel(a, out, depth, order % 3, order < 2 ? 1 : order == 3 ? 2 : 0, aperture, 1, turn % 3, border)));
        }
    for (int type : {CV_8UC1, CV_32FC1, CV_32FC3})
        for (double scale : {1.0, 0.37})
            for (int across : {0, 1}) {
                int border = BORDERS[turn++ % 5];
                check(type, CALL(cv::Sobel(a, out, CV_32F, across, !across, 3, scale, 0.3 * (turn % 2), border)));
                check(type, CALL(cv::Scharr(a, out, CV_32F, across, !across, scale, 0, border)));
            }
    check(CV_8UC1, CALL(cv::Scharr(a, out, CV_16S, 1, 0)));
    for (int aperture : {1, 3})
        for (int depth : {CV_8U, CV_16S, CV_32F}) check(CV_8UC1, CALL(cv::Laplacian(a, out, depth, aperture, 1, 0, BORDERS[depth % 5])));
    for (int block : {2, 3, 4, 5})
        for (int type : {CV_8UC1, CV_32FC1}) check(type, CALL(cv::cornerHarris(a, out, block, 3, 0.04, block == 4 ? cv::BORDER_REPLICATE : cv::BORDER_DEFAULT)));
    for (Size size : {Size(67, 41), Size(69, 41), Size(71, 41)}) check(CV_8UC1, CALL(cv::cornerHarris(a, out, 2, 3, 0.06)), -1, WHOLE, size);
}

static void smoothing() {
    int turn = 0;
    for (int type : {CV_8UC1, CV_8UC3})
        for (int taps : {3, 5, 7, 11}) {
            int border = BORDERS[turn++ % 5];
            check(type, CALL(cv::GaussianBlur(a, out, Size(taps, taps), 0, 0, border)), -1, WHOLE);
            check(type, CALL(cv::GaussianBlur(a, out, Size(taps == 7 ? 0 : taps, 3), 1.3, 0.9, border | cv::BORDER_ISOLATED)));
        }
    for (int type : {CV_8UC1, CV_8UC3, CV_32FC1, CV_32FC3})
        for (Size size : {Size(3, 3), Size(5, 5), Size(4, 7), Size(9, 2)}) {
            int border = BORDERS[turn++ % 5];
            check(type, CALL(cv::blur(a, out, size, turn % 4 ? cv::Point(-1, -1) : cv::Point(1, 0), border)));
        }
    for (int type : {CV_8UC1, CV_8UC3, CV_16SC1})
        for (int shape : {cv::MORPH_RECT, cv::MORPH_CROSS, cv::MORPH_ELLIPSE}) {
            int border = BORDERS[turn++ % 5];
            Mat element = cv::getStructuringElement(shape, Size(5, 3 + 2 * (turn % 2)));
            check(type, CALL(cv::erode(a, out, element, cv::Point(-1, -1), shape == cv::MORPH_RECT ? 2 : 1, border)));
            check(type, CALL(cv::dilate(a, out, element, cv::Point(1, 2), 1, cv::BORDER_CONSTANT, turn % 2 ? Scalar::all(90) : cv::morphologyDefaultBorderValue())));
        }
    check(CV_8UC1, CALL(cv::dilate(a, out, Mat())));
    check(CV_8UC1, CALL(out = a.clone(); cv::erode(out, out, Mat(), cv::Point(-1, -1), 3)));
    check(CV_8UC1, CALL(out = a.clone(); cv::GaussianBlur(out, out, Size(5, 5), 1.1)));
}

int main(int argc, char **argv) {
    std::string group = argc > 1 ? argv[1] : "";
    group == "arithmetic" ? arithmetic() : group == "derivatives" ? derivatives() : group == "smoothing" ? smoothing() : others();
    printf("%d\n", variants);
}
