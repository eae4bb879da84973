! The potential of charged clouds that orbit in a periodic box, by multigrid V-cycles for Poisson's equation.
! Arguments: points along an edge, which must be a power of two, and steps. Each step starts from the last potential.
module stencils
  implicit none
  ! The compact 27-point form of minus the Laplacian: the weights of the centre, a face, an edge and a corner.
  real(8), parameter :: laplacian(0:3) = [128, -14, -3, -1]/30d0
  ! Its eigenvalues for the modes that a coarser grid cannot hold lie between these.
  real(8), parameter :: lowest = 2, highest = 184/30d0
  ! Two Chebyshev steps over that range are together one 27-point stencil on the residual.
  real(8), parameter :: root_product = ((highest + lowest)/2)**2 - (highest - lowest)**2/8
  real(8), parameter :: smoother(0:3) = ([highest + lowest, 0d0, 0d0, 0d0] - laplacian)/root_product
contains
  ! Every grid has one layer of ghosts. Later axes copy the ghosts of earlier ones, which fills edges and corners.
  subroutine exchange(n, a)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(0:n + 1, 0:n + 1, 0:n + 1)
    integer :: i, j, k
    do k = 1, n
      do j = 1, n
        a(0, j, k) = a(n, j, k)
        a(n + 1, j, k) = a(1, j, k)
      end do
    end do
    do k = 1, n
      do i = 0, n + 1
        a(i, 0, k) = a(i, n, k)
        a(i, n + 1, k) = a(i, 1, k)
      end do
    end do
    do j = 0, n + 1
      do i = 0, n + 1
        a(i, j, 0) = a(i, j, n)
        a(i, j, n + 1) = a(i, j, 1)
      end do
    end do
  end subroutine

  ! Three neighbouring points share the sums over the rows beside them, so those are kept in scratch rows.
  subroutine find_residual(n, u, f, r)
    integer, intent(in) :: n
    real(8), intent(in) :: u(0:n + 1, 0:n + 1, 0:n + 1), f(0:n + 1, 0:n + 1, 0:n + 1)
    real(8), intent(out) :: r(0:n + 1, 0:n + 1, 0:n + 1)
    real(8) :: beside(0:n + 1), diagonal(0:n + 1), w(0:3)
    integer :: i, j, k
    w = laplacian*n**2
    do k = 1, n
      do j = 1, n
        do i = 0, n + 1
          beside(i) = u(i, j - 1, k) + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1)
          diagonal(i) = u(i, j - 1, k - 1) + u(i, j + 1, k - 1) + u(i, j - 1, k + 1) + u(i, j + 1, k + 1)
        end do
        do i = 1, n
          r(i, j, k) = f(i, j, k) - (w(0)*u(i, j, k) + w(1)*(u(i - 1, j, k) + beside(i) + u(i + 1, j, k)) &
                                     + w(2)*(beside(i - 1) + diagonal(i) + beside(i + 1)) &
                                     + w(3)*(diagonal(i - 1) + diagonal(i + 1)))
        end do
      end do
    end do
    call exchange(n, r)
  end subroutine

  subroutine smooth(n, r, u)
    integer, intent(in) :: n
    real(8), intent(in) :: r(0:n + 1, 0:n + 1, 0:n + 1)
    real(8), intent(inout) :: u(0:n + 1, 0:n + 1, 0:n + 1)
    real(8) :: beside(0:n + 1), diagonal(0:n + 1), w(0:3)
    integer :: i, j, k
    w = smoother/n**2
    do k = 1, n
      do j = 1, n
        do i = 0, n + 1
          beside(i) = r(i, j - 1, k) + r(i, j + 1, k) + r(i, j, k - 1) + r(i, j, k + 1)
          diagonal(i) = r(i, j - 1, k - 1) + r(i, j + 1, k - 1) + r(i, j - 1, k + 1) + r(i, j + 1, k + 1)
        end do
        do i = 1, n
          u(i, j, k) = u(i, j, k) + (w(0)*r(i, j, k) + w(1)*(r(i - 1, j, k) + beside(i) + r(i + 1, j, k)) &
                                     + w(2)*(beside(i - 1) + diagonal(i) + beside(i + 1)) &
                                     + w(3)*(diagonal(i - 1) + diagonal(i + 1)))
        end do
      end do
    end do
    call exchange(n, u)
  end subroutine

  ! Full weighting. Coarse point i lies on fine point 2i, and n is the coarse size.
  subroutine restrict(n, fine, coarse)
    integer, intent(in) :: n
    real(8), intent(in) :: fine(0:2*n + 1, 0:2*n + 1, 0:2*n + 1)
    real(8), intent(out) :: coarse(0:n + 1, 0:n + 1, 0:n + 1)
    real(8) :: row(2*n + 1)
    integer :: i, j, k, y, z
    do k = 1, n
      z = 2*k
      do j = 1, n
        y = 2*j
        do i = 1, 2*n + 1
          row(i) = 4*fine(i, y, z) &
                   + 2*(fine(i, y - 1, z) + fine(i, y + 1, z) + fine(i, y, z - 1) + fine(i, y, z + 1)) &
                   + fine(i, y - 1, z - 1) + fine(i, y + 1, z - 1) + fine(i, y - 1, z + 1) + fine(i, y + 1, z + 1)
        end do
        do i = 1, n
          coarse(i, j, k) = (row(2*i - 1) + 2*row(2*i) + row(2*i + 1))/64
        end do
      end do
    end do
    call exchange(n, coarse)
  end subroutine

  ! Adds the trilinear interpolant. A fine row lies between the coarse rows j/2 and (j + 1)/2, which may be the same.
  subroutine interpolate(n, coarse, fine)
    integer, intent(in) :: n
    real(8), intent(in) :: coarse(0:n + 1, 0:n + 1, 0:n + 1)
    real(8), intent(inout) :: fine(0:2*n + 1, 0:2*n + 1, 0:2*n + 1)
    real(8) :: row(0:n)
    integer :: i, j, k
    do k = 1, 2*n
      do j = 1, 2*n
        do i = 0, n
          row(i) = (coarse(i, j/2, k/2) + coarse(i, (j + 1)/2, k/2) &
                    + coarse(i, j/2, (k + 1)/2) + coarse(i, (j + 1)/2, (k + 1)/2))/4
        end do
        do i = 1, n
          fine(2*i - 1, j, k) = fine(2*i - 1, j, k) + (row(i - 1) + row(i))/2
          fine(2*i, j, k) = fine(2*i, j, k) + row(i)
        end do
      end do
    end do
    call exchange(2*n, fine)
  end subroutine

  subroutine clear(n, a)
    integer, intent(in) :: n
    real(8), intent(out) :: a(0:n + 1, 0:n + 1, 0:n + 1)
    a = 0
  end subroutine

  subroutine find_norms(n, a, rms, largest)
    integer, intent(in) :: n
    real(8), intent(in) :: a(0:n + 1, 0:n + 1, 0:n + 1)
    real(8), intent(out) :: rms, largest
    real(8) :: squares
    integer :: i, j, k
    squares = 0
    largest = 0
    do k = 1, n
      do j = 1, n
        do i = 1, n
          squares = squares + a(i, j, k)**2
          largest = max(largest, abs(a(i, j, k)))
        end do
      end do
    end do
    rms = sqrt(squares/real(n, 8)**3)
  end subroutine
end module

module charges
  implicit none
  integer, parameter :: clouds = 6
  real(8), parameter :: pi = acos(-1d0)
contains
  ! A periodic bell whose mean on the grid is 1.
  function profile(n, centre, sharpness)
    integer, intent(in) :: n
    real(8), intent(in) :: centre, sharpness
    real(8) :: profile(n)
    integer :: i
    do i = 1, n
      profile(i) = exp(sharpness*(cos(2*pi*(real(i, 8)/n - centre)) - 1))
    end do
    profile = profile*(n/sum(profile))
  end function

  ! The clouds' signs alternate, because a periodic box has a potential only if it is neutral.
  subroutine deposit(n, time, f)
    integer, intent(in) :: n
    real(8), intent(in) :: time
    real(8), intent(out) :: f(0:n + 1, 0:n + 1, 0:n + 1)
    real(8) :: x(n, clouds), y(n, clouds), z(n, clouds), angle, radius, sharpness
    integer :: j, k, cloud
    do cloud = 1, clouds
      radius = 0.1d0 + 0.04d0*cloud
      angle = cloud + 0.1d0*time/radius**1.5d0
      sharpness = 120d0/cloud
      x(:, cloud) = (-1)**cloud*profile(n, 0.5d0 + radius*cos(angle), sharpness)
      y(:, cloud) = profile(n, 0.5d0 + radius*sin(angle)*cos(0.5d0*cloud), sharpness)
      z(:, cloud) = profile(n, 0.5d0 + radius*sin(angle)*sin(0.5d0*cloud), sharpness)
    end do
    do k = 1, n
      do j = 1, n
        f(:, j, k) = 0
        do cloud = 1, clouds
          f(1:n, j, k) = f(1:n, j, k) + x(:, cloud)*(y(j, cloud)*z(k, cloud))
        end do
      end do
    end do
  end subroutine

  real(8) function field_energy(n, u, f)
    integer, intent(in) :: n
    real(8), intent(in) :: u(0:n + 1, 0:n + 1, 0:n + 1), f(0:n + 1, 0:n + 1, 0:n + 1)
    field_energy = sum(u(1:n, 1:n, 1:n)*f(1:n, 1:n, 1:n))/(2*real(n, 8)**3)
  end function
end module

program multigrid
  use stencils
  use charges
  implicit none
  real(8), parameter :: tolerance = 1d-5, dt = 0.02d0
  integer, parameter :: most_cycles = 20
  ! Level l has 2**l points along an edge. These are where its solution, source and residual start in `work`.
  integer, allocatable :: u(:), f(:), r(:)
  real(8), allocatable :: work(:)
  real(8) :: source, error, largest, energy
  integer(8) :: total
  integer :: n, steps, top, step, cycles, all_cycles, at

  n = argument(1, 128)
  steps = argument(2, 20)
  if (n < 4 .or. n > 512 .or. popcnt(n) /= 1 .or. steps < 1) &
    error stop 'usage: multigrid [points along an edge, a power of two from 4 to 512] [steps]'
  top = trailz(n)
  call carve()

  all_cycles = 0
  energy = 0
  do step = 1, steps
    call deposit(n, step*dt, work(f(top)))
    call find_norms(n, work(f(top)), source, largest)
    do cycles = 0, most_cycles
      call find_residual(n, work(u(top)), work(f(top)), work(r(top)))
      call find_norms(n, work(r(top)), error, largest)
      if (error < tolerance*source) exit
      call v_cycle()
    end do
    if (cycles > most_cycles) error stop 'the cycles do not converge'
    all_cycles = all_cycles + cycles
    energy = energy + field_energy(n, work(u(top)), work(f(top)))/steps
  end do

  print '(i0, a, es13.6, a, es13.6)', all_cycles, ' cycles, mean energy', energy, ', largest residual', largest
  total = transfer(energy, total)
  do at = u(top), f(top) - 1
    total = ieor(ishftc(total, 7), transfer(work(at), total))
  end do
  print '(z16.16)', total
contains
  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(16) :: text
    argument = default
    call get_command_argument(position, text)
    if (text /= '') read (text, *) argument
  end function

  subroutine carve()
    integer :: level, next, points
    allocate (u(top), f(top), r(top))
    next = 1
    do level = top, 1, -1
      points = (2**level + 2)**3
      u(level) = next
      f(level) = next + points
      r(level) = next + 2*points
      next = next + 3*points
    end do
    allocate (work(next - 1), source=0d0)
  end subroutine

  subroutine relax(level)
    integer, intent(in) :: level
    call find_residual(2**level, work(u(level)), work(f(level)), work(r(level)))
    call smooth(2**level, work(r(level)), work(u(level)))
  end subroutine

  ! The finest level's residual must be current. A coarser level starts from zero, so its source is its residual.
  subroutine v_cycle()
    integer :: level, m
    call smooth(n, work(r(top)), work(u(top)))
    do level = top, 2, -1
      m = 2**(level - 1)
      call find_residual(2*m, work(u(level)), work(f(level)), work(r(level)))
      call restrict(m, work(r(level)), work(f(level - 1)))
      call clear(m, work(u(level - 1)))
      call smooth(m, work(f(level - 1)), work(u(level - 1)))
    end do
    call relax(1)
    do level = 2, top
      call interpolate(2**(level - 1), work(u(level - 1)), work(u(level)))
      call relax(level)
    end do
  end subroutine
end program
