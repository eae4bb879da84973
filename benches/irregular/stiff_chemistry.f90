! Robertson's stiff reactions in each cell of a grid, by backward Euler steps, with work arrays in the old style.
! Shows: scratch in COMMON, inner loops that end on data, arguments by reference, an integer sum.
program stiff_chemistry
  implicit none
  real(8), allocatable :: amounts(:, :), warmth(:, :)
  integer :: cells, cell, used
  integer(8) :: iterations
  cells = scaled(200000)
  allocate (amounts(3, cells), warmth(cells, 1))
  call fill(amounts)
  call fill(warmth)
  amounts(2, :) = 0
  iterations = 0
  !$omp parallel do schedule(dynamic, 64) private(used) reduction(+:iterations)
  do cell = 1, cells
    call react(amounts(:, cell), 280 + 40*warmth(cell, 1), used)
    iterations = iterations + used
  end do
  print '(i0, a)', iterations, ' Newton iterations'
  call print_checksum(amounts)
contains
  include 'common.inc'
end program

subroutine react(y, kelvin, used)
  implicit none
  real(8), intent(inout) :: y(3)
  real(8), intent(in) :: kelvin
  integer, intent(out) :: used
  real(8) :: a(3, 3), b(3), old(3), k1, k2, k3, time, dt
  common /work/ a, b, old
  !$omp threadprivate(/work/)
  integer :: attempt
  k1 = 0.04d0*exp(20 - 6000/kelvin)
  k2 = 3d7
  k3 = 1d4
  used = 0
  time = 0
  dt = 1d-6
  do while (time < 100)
    old = y
    do attempt = 1, 20
      b(1) = -k1*y(1) + k3*y(2)*y(3)
      b(3) = k2*y(2)**2
      b(2) = -b(1) - b(3)
      b = old - y + dt*b
      a(1, :) = [1 + dt*k1, -dt*k3*y(3), -dt*k3*y(2)]
      a(2, :) = [-dt*k1, 1 + dt*(k3*y(3) + 2*k2*y(2)), dt*k3*y(2)]
      a(3, :) = [0d0, -2*dt*k2*y(2), 1d0]
      call solve(3)
      y = y + b
      used = used + 1
      if (maxval(abs(b)) < 1d-12) exit
    end do
    time = time + dt
    dt = 1.2d0*dt
  end do
end subroutine

! Replaces b with the solution of a x = b, by Gaussian elimination with pivoting.
subroutine solve(n)
  implicit none
  integer, intent(in) :: n
  real(8) :: a(3, 3), b(3), old(3), factor
  common /work/ a, b, old
  !$omp threadprivate(/work/)
  integer :: i, k, pivot
  do k = 1, n - 1
    pivot = k - 1 + maxloc(abs(a(k:n, k)), 1)
    if (pivot /= k) then
      a([k, pivot], :) = a([pivot, k], :)
      b([k, pivot]) = b([pivot, k])
    end if
    do i = k + 1, n
      factor = a(i, k)/a(k, k)
      a(i, k:n) = a(i, k:n) - factor*a(k, k:n)
      b(i) = b(i) - factor*b(k)
    end do
  end do
  do k = n, 1, -1
    b(k) = (b(k) - sum(a(k, k + 1:n)*b(k + 1:n)))/a(k, k)
  end do
end subroutine
