/* One call of BLAS, LAPACK or GSL. The first argument is the order, and the second picks the routine. */
#include <gsl/gsl_blas.h>
#include "common.h"

void dgemm_(const char *, const char *, int *, int *, int *, double *, double *, int *, double *, int *, double *,
            double *, int *, size_t, size_t);
void dsyrk_(const char *, const char *, int *, int *, double *, double *, int *, double *, double *, int *, size_t, size_t);
void dgetrf_(int *, int *, double *, int *, int *, int *);

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1), info;
    const char *routine = argc > 2 ? argv[2] : "";
    double *c = random_doubles((size_t)n * n), *a = random_doubles((size_t)n * n), *b = random_doubles((size_t)n * n);
    double alpha = 1.5, beta = 0.5;
    if (!strcmp(routine, "dgemm")) dgemm_("N", "N", &n, &n, &n, &alpha, a, &n, b, &n, &beta, c, &n, 1, 1);
    else if (!strcmp(routine, "dgemm-transposed")) dgemm_("T", "N", &n, &n, &n, &alpha, a, &n, b, &n, &beta, c, &n, 1, 1);
    else if (!strcmp(routine, "dsyrk")) dsyrk_("L", "N", &n, &n, &alpha, a, &n, &beta, c, &n, 1, 1);
    else if (!strcmp(routine, "dgetrf")) dgetrf_(&n, &n, c, &n, malloc(n * sizeof(int)), &info);
    else if (!strcmp(routine, "gsl")) {
        gsl_matrix_view x = gsl_matrix_view_array(a, n, n), y = gsl_matrix_view_array(b, n, n), z = gsl_matrix_view_array(c, n, n);
        gsl_blas_dgemm(CblasNoTrans, CblasNoTrans, alpha, &x.matrix, &y.matrix, beta, &z.matrix);
    } else return 2;
    print_checksum(c, (size_t)n * n * sizeof *c);
}
