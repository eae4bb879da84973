! The energy levels of disordered rings of atoms, by Jacobi rotations, and their density.
! Shows: allocatables in each iteration, an inner loop that ends on data, a histogram, a floating-point total.
program ring_levels
  implicit none
  integer, parameter :: largest = 32, bins = 120
  real(8), allocatable :: disorder(:, :), lowest(:, :), levels(:)
  real(8) :: binding
  integer :: rings, ring, atoms, k, bin, density(bins)
  rings = scaled(28000)
  allocate (disorder(0:largest, rings), lowest(rings, 1))
  call fill(disorder)
  density = 0
  binding = 0
  !$omp parallel do schedule(dynamic, 8) private(atoms, levels, k, bin) reduction(+:density, binding)
  do ring = 1, rings
    atoms = 8 + int((largest - 8)*disorder(0, ring))
    allocate (levels(atoms))
    call find_levels(disorder(1:atoms, ring) - 0.5d0, levels)
    do k = 1, atoms
      bin = 1 + int((levels(k) + 3)/6*bins)
      density(bin) = density(bin) + 1
    end do
    lowest(ring, 1) = minval(levels)
    binding = binding + sum(levels, levels < 0)
    deallocate (levels)
  end do
  print '(a, es24.16)', 'binding energy', binding
  call print_checksum(lowest)
  call print_checksum(reshape(real(density, 8), [bins, 1]))
contains
  subroutine find_levels(sites, levels)
    real(8), intent(in) :: sites(:)
    real(8), intent(out) :: levels(:)
    real(8), allocatable :: h(:, :), old(:)
    real(8) :: theta, t, c, s
    integer :: n, p, q
    logical :: rotated
    n = size(sites)
    allocate (h(n, n), old(n))
    h = 0
    do p = 1, n
      h(p, p) = sites(p)
      h(p, mod(p, n) + 1) = -1
      h(mod(p, n) + 1, p) = -1
    end do
    rotated = .true.
    do while (rotated)
      rotated = .false.
      do q = 2, n
        do p = 1, q - 1
          if (abs(h(p, q)) < 1d-10) cycle
          theta = (h(q, q) - h(p, p))/(2*h(p, q))
          t = sign(1d0, theta)/(abs(theta) + sqrt(theta**2 + 1))
          c = 1/sqrt(t**2 + 1)
          s = t*c
          old = h(:, p)
          h(:, p) = c*old - s*h(:, q)
          h(:, q) = s*old + c*h(:, q)
          old = h(p, :)
          h(p, :) = c*old - s*h(q, :)
          h(q, :) = s*old + c*h(q, :)
          rotated = .true.
        end do
      end do
    end do
    levels = [(h(p, p), p=1, n)]
  end subroutine
  include 'common.inc'
end program
