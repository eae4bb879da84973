! Sections with strides, an allocatable in each iteration, and scratch in a module that is indexed by data.
! build: gcc -O2
! build: gcc -O0
! expect: checked
module binning
  implicit none
  real(8) :: sums(16)
contains
  real(8) function spread_of(samples, scale)
    real(8), intent(in) :: samples(:), scale
    real(8), allocatable :: phases(:)
    integer :: k, bin
    allocate (phases(size(samples)))
    phases = samples*scale - floor(samples*scale)
    sums = 0
    do k = 1, size(samples)
      bin = 1 + int(16*phases(k))
      sums(bin) = sums(bin) + samples(k)
    end do
    spread_of = maxval(sums) - minval(sums)
  end function
end module

program strided_sections
  use binning
  implicit none
  real(8) :: samples(3, 900), spreads(150000)
  integer :: trial
  samples = reshape([(abs(sin(real(trial, 8))), trial=1, size(samples))], shape(samples))
  do trial = 1, size(spreads)
    spreads(trial) = spread_of(samples(1 + mod(trial, 3), 900:1:-1), 1 + trial*0.01d0)
  end do
  print '(z16, i8)', sum(spreads), maxloc(spreads)
end program
