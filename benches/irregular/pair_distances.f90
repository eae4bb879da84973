! The radial distribution of particles in a periodic box.
! Shows: a histogram that is updated every few nanoseconds, iterations that grow shorter, a loop entered once.
program pair_distances
  implicit none
  real(8), allocatable :: position(:, :)
  integer(8), allocatable :: pairs(:)
  real(8) :: gap(3), r
  integer :: n, bins, i, j, bin
  ! The work grows with the square of n.
  n = nint(sqrt(real(scaled(180000000), 8)))
  bins = opaque(200)
  allocate (position(3, n), pairs(bins))
  call fill(position)
  pairs = 0
  !$omp parallel do schedule(dynamic, 16) private(j, gap, r, bin) reduction(+:pairs)
  do i = 1, n - 1
    do j = i + 1, n
      gap = abs(position(:, j) - position(:, i))
      gap = min(gap, 1 - gap)
      r = sqrt(sum(gap**2))
      if (r < 0.5d0) then
        bin = 1 + int(2*r*bins)
        pairs(bin) = pairs(bin) + 1
      end if
    end do
  end do
  call print_checksum(reshape(real(pairs, 8), [bins, 1]))
contains
  include 'common.inc'
end program
