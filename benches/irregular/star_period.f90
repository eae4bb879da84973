! Finds a variable star's period, as the one whose folded light curve has the least scatter.
! Shows: scratch in a module that is indexed by data, a minimum with its position.
module folding
  implicit none
  integer, parameter :: bins = 32
  real(8) :: sums(bins), squares(bins)
  integer :: counts(bins)
  !$omp threadprivate(sums, squares, counts)
contains
  subroutine fold(days, brightness, frequency)
    real(8), intent(in) :: days(:), brightness(:), frequency
    integer :: k, bin
    sums = 0
    squares = 0
    counts = 0
    do k = 1, size(days)
      bin = 1 + int(bins*(days(k)*frequency - floor(days(k)*frequency)))
      sums(bin) = sums(bin) + brightness(k)
      squares(bin) = squares(bin) + brightness(k)**2
      counts(bin) = counts(bin) + 1
    end do
  end subroutine

  real(8) function folded_scatter()
    folded_scatter = sum(squares - sums**2/max(counts, 1))/(sum(counts) - count(counts > 0))
  end function
end module

program star_period
  use folding
  implicit none
  real(8), allocatable :: noise(:, :), days(:), brightness(:), scatter(:, :)
  real(8) :: least
  integer :: trials, trial, best
  trials = scaled(300000)
  allocate (noise(opaque(4000), 2), scatter(trials, 1))
  call fill(noise)
  days = 1000*noise(:, 1)
  brightness = sin(11.3d0*days) + noise(:, 2)
  least = huge(least)
  best = 0
  !$omp parallel do schedule(dynamic, 64)
  do trial = 1, trials
    call fold(days, brightness, 0.1d0 + 5d0*trial/trials)
    scatter(trial, 1) = folded_scatter()
    ! With threads, the first test keeps most trials out of the critical section.
    !$ if (scatter(trial, 1) >= least) cycle
    !$omp critical
    if (scatter(trial, 1) < least) then
      least = scatter(trial, 1)
      best = trial
    end if
    !$omp end critical
  end do
  print '(a, i0, es24.16)', 'trial ', best, least
  call print_checksum(scatter)
contains
  include 'common.inc'
end program
