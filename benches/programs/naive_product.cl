kernel void product(global const double *a, global const double *b, global double *c, int n) {
    int i = get_global_id(1), j = get_global_id(0);
    double sum = c[i * n + j];
    for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] = sum;
}
