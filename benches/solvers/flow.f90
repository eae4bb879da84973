! A vortex and a hot spot that a subsonic stream carries through a box, by the compressible Navier-Stokes equations.
! Two implicit steps by diagonalised approximate factorisation alternate with one by symmetric over-relaxation.
! Arguments: points along an edge, and steps.
module gas
  implicit none
  real(8), parameter :: gamma = 1.4d0, viscosity = 1d-3, prandtl = 0.72d0, mach = 0.4d0
  real(8), parameter :: courant = 1.5d0, smoothing = 0.02d0, relaxation = 1.1d0
  integer :: nx, ny, nz
  real(8) :: h, dt
  ! Density, three momenta and energy. `rhs` holds a step's residual, which is solved in place for its change.
  real(8), allocatable :: u(:, :, :, :), rhs(:, :, :, :)
  real(8), allocatable :: velocity(:, :, :, :), pressure(:, :, :), sound(:, :, :), enthalpy(:, :, :)
contains
  subroutine start(n)
    integer, intent(in) :: n
    real(8) :: x, y, z, bump, density, p, v(3)
    integer :: i, j, k
    nx = n; ny = n; nz = n
    h = 1d0/(n - 1)
    dt = courant*h/(1 + mach)
    allocate (u(5, nx, ny, nz), rhs(5, nx, ny, nz), velocity(3, nx, ny, nz))
    allocate (pressure(nx, ny, nz), sound(nx, ny, nz), enthalpy(nx, ny, nz))
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          x = (i - 1)*h - 0.4d0; y = (j - 1)*h - 0.5d0; z = (k - 1)*h - 0.5d0
          bump = exp(-50*(x*x + y*y + z*z))
          density = 1 - 0.2d0*bump
          p = (1 + 0.1d0*bump)/gamma
          v = [mach - 3*y*bump, 0.1d0*mach + 3*x*bump, 0.05d0*mach]
          u(:, i, j, k) = [density, density*v, p/(gamma - 1) + 0.5d0*density*sum(v*v)]
        end do
      end do
    end do
  end subroutine

  subroutine find_primitives()
    real(8) :: inverse
    integer :: i, j, k
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          inverse = 1/u(1, i, j, k)
          velocity(:, i, j, k) = u(2:4, i, j, k)*inverse
          pressure(i, j, k) = (gamma - 1)*(u(5, i, j, k) - 0.5d0*sum(u(2:4, i, j, k)*velocity(:, i, j, k)))
          sound(i, j, k) = sqrt(gamma*pressure(i, j, k)*inverse)
          enthalpy(i, j, k) = (u(5, i, j, k) + pressure(i, j, k))*inverse
        end do
      end do
    end do
  end subroutine
end module

module residual
  use gas
  implicit none
contains
  ! Central differences of the fluxes of mass, momentum and energy. The boundary keeps its first values.
  subroutine add_convection(axis, di, dj, dk)
    integer, intent(in) :: axis, di, dj, dk
    real(8) :: c, ahead, behind, p_ahead, p_behind
    integer :: i, j, k
    c = dt/(2*h)
    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          ahead = velocity(axis, i + di, j + dj, k + dk); behind = velocity(axis, i - di, j - dj, k - dk)
          p_ahead = pressure(i + di, j + dj, k + dk); p_behind = pressure(i - di, j - dj, k - dk)
          rhs(:, i, j, k) = rhs(:, i, j, k) &
                            - c*(ahead*u(:, i + di, j + dj, k + dk) - behind*u(:, i - di, j - dj, k - dk))
          rhs(1 + axis, i, j, k) = rhs(1 + axis, i, j, k) - c*(p_ahead - p_behind)
          rhs(5, i, j, k) = rhs(5, i, j, k) - c*(ahead*p_ahead - behind*p_behind)
        end do
      end do
    end do
  end subroutine

  ! Friction and conduction along one axis, in the thin-layer form, which has no cross derivatives.
  subroutine add_diffusion(axis, di, dj, dk)
    integer, intent(in) :: axis, di, dj, dk
    real(8) :: c, weight(3), ahead(3), here(3), behind(3), conduction
    integer :: i, j, k
    c = dt*viscosity/h**2
    weight = merge(4d0/3, 1d0, [1, 2, 3] == axis)
    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          ahead = velocity(:, i + di, j + dj, k + dk)
          here = velocity(:, i, j, k)
          behind = velocity(:, i - di, j - dj, k - dk)
          conduction = sound(i + di, j + dj, k + dk)**2 - 2*sound(i, j, k)**2 + sound(i - di, j - dj, k - dk)**2
          rhs(2:4, i, j, k) = rhs(2:4, i, j, k) + c*weight*(ahead - 2*here + behind)
          rhs(5, i, j, k) = rhs(5, i, j, k) + c*(0.5d0*sum(weight*(ahead**2 - 2*here**2 + behind**2)) &
                                                 + conduction/(prandtl*(gamma - 1)))
        end do
      end do
    end do
  end subroutine

  ! Fourth differences damp the odd-even mode. Beside the boundary, the missing point is extrapolated linearly.
  subroutine add_dissipation()
    real(8) :: c
    integer :: i, j, k
    c = smoothing*dt/h
    do k = 2, nz - 1
      do j = 2, ny - 1
        rhs(:, 2, j, k) = rhs(:, 2, j, k) - c*(5*u(:, 2, j, k) - 2*u(:, 1, j, k) - 4*u(:, 3, j, k) + u(:, 4, j, k))
        do i = 3, nx - 2
          rhs(:, i, j, k) = rhs(:, i, j, k) - c*(6*u(:, i, j, k) - 4*(u(:, i - 1, j, k) + u(:, i + 1, j, k)) &
                                                 + u(:, i - 2, j, k) + u(:, i + 2, j, k))
        end do
        i = nx - 1
        rhs(:, i, j, k) = rhs(:, i, j, k) &
                          - c*(5*u(:, i, j, k) - 2*u(:, nx, j, k) - 4*u(:, i - 1, j, k) + u(:, i - 2, j, k))
      end do
    end do
    do k = 2, nz - 1
      do i = 2, nx - 1
        rhs(:, i, 2, k) = rhs(:, i, 2, k) - c*(5*u(:, i, 2, k) - 2*u(:, i, 1, k) - 4*u(:, i, 3, k) + u(:, i, 4, k))
      end do
      do j = 3, ny - 2
        do i = 2, nx - 1
          rhs(:, i, j, k) = rhs(:, i, j, k) - c*(6*u(:, i, j, k) - 4*(u(:, i, j - 1, k) + u(:, i, j + 1, k)) &
                                                 + u(:, i, j - 2, k) + u(:, i, j + 2, k))
        end do
      end do
      j = ny - 1
      do i = 2, nx - 1
        rhs(:, i, j, k) = rhs(:, i, j, k) &
                          - c*(5*u(:, i, j, k) - 2*u(:, i, ny, k) - 4*u(:, i, j - 1, k) + u(:, i, j - 2, k))
      end do
    end do
    do k = 3, nz - 2
      do j = 2, ny - 1
        do i = 2, nx - 1
          rhs(:, i, j, k) = rhs(:, i, j, k) - c*(6*u(:, i, j, k) - 4*(u(:, i, j, k - 1) + u(:, i, j, k + 1)) &
                                                 + u(:, i, j, k - 2) + u(:, i, j, k + 2))
        end do
      end do
    end do
    k = nz - 1
    do j = 2, ny - 1
      do i = 2, nx - 1
        rhs(:, i, j, 2) = rhs(:, i, j, 2) - c*(5*u(:, i, j, 2) - 2*u(:, i, j, 1) - 4*u(:, i, j, 3) + u(:, i, j, 4))
        rhs(:, i, j, k) = rhs(:, i, j, k) &
                          - c*(5*u(:, i, j, k) - 2*u(:, i, j, nz) - 4*u(:, i, j, k - 1) + u(:, i, j, k - 2))
      end do
    end do
  end subroutine

  subroutine find_residual()
    call find_primitives()
    rhs = 0
    call add_convection(1, 1, 0, 0); call add_diffusion(1, 1, 0, 0)
    call add_convection(2, 0, 1, 0); call add_diffusion(2, 0, 1, 0)
    call add_convection(3, 0, 0, 1); call add_diffusion(3, 0, 0, 1)
    call add_dissipation()
  end subroutine
end module

module factorisation
  use gas
  implicit none
contains
  ! From changes of the conserved quantities to changes of density, velocity and pressure.
  subroutine to_primitive()
    real(8) :: v(3), r(5)
    integer :: i, j, k
    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          v = velocity(:, i, j, k); r = rhs(:, i, j, k)
          rhs(2:4, i, j, k) = (r(2:4) - v*r(1))/u(1, i, j, k)
          rhs(5, i, j, k) = (gamma - 1)*(r(5) - sum(v*r(2:4)) + 0.5d0*sum(v*v)*r(1))
        end do
      end do
    end do
  end subroutine

  subroutine to_conserved()
    real(8) :: v(3), r(5)
    integer :: i, j, k
    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          v = velocity(:, i, j, k); r = rhs(:, i, j, k)
          rhs(2:4, i, j, k) = v*r(1) + u(1, i, j, k)*r(2:4)
          rhs(5, i, j, k) = r(5)/(gamma - 1) + sum(u(2:4, i, j, k)*r(2:4)) + 0.5d0*sum(v*v)*r(1)
        end do
      end do
    end do
  end subroutine

  ! To the waves along an axis: entropy, two of shear, and sound that runs with the axis and against it.
  subroutine to_waves(axis)
    integer, intent(in) :: axis
    real(8) :: r(5), push
    integer :: i, j, k
    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          r = rhs(:, i, j, k)
          push = u(1, i, j, k)*sound(i, j, k)*r(1 + axis)
          rhs(:, i, j, k) = [r(1) - r(5)/sound(i, j, k)**2, r(2 + mod(axis, 3)), r(2 + mod(axis + 1, 3)), &
                             r(5) + push, r(5) - push]
        end do
      end do
    end do
  end subroutine

  subroutine from_waves(axis)
    integer, intent(in) :: axis
    real(8) :: r(5)
    integer :: i, j, k
    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          r = rhs(:, i, j, k)
          rhs(5, i, j, k) = 0.5d0*(r(4) + r(5))
          rhs(1, i, j, k) = r(1) + rhs(5, i, j, k)/sound(i, j, k)**2
          rhs(1 + axis, i, j, k) = 0.5d0*(r(4) - r(5))/(u(1, i, j, k)*sound(i, j, k))
          rhs(2 + mod(axis, 3), i, j, k) = r(2)
          rhs(2 + mod(axis + 1, 3), i, j, k) = r(3)
        end do
      end do
    end do
  end subroutine

  ! Solves the pentadiagonal systems of a plane's lines, which run along the last index, for waves of one speed.
  subroutine solve_lines(lines, n, speed, r, first, last)
    integer, intent(in) :: lines, n, first, last
    real(8), intent(in) :: speed(lines, n)
    real(8), intent(inout) :: r(5, lines, n)
    real(8) :: band(-2:2, lines, n), c, fourth, second, factor
    integer :: l, p, below
    c = dt/(2*h); fourth = smoothing*dt/h; second = dt*viscosity/(prandtl*h**2)
    do p = 2, n - 1
      do l = 2, lines - 1
        band(:, l, p) = [fourth, -c*speed(l, p - 1) - second - 4*fourth, 1 + 2*second + 6*fourth, &
                         c*speed(l, p + 1) - second - 4*fourth, fourth]
      end do
    end do
    band(0, 2:lines - 1, 2) = band(0, 2:lines - 1, 2) - fourth
    band(0, 2:lines - 1, n - 1) = band(0, 2:lines - 1, n - 1) - fourth
    do p = 2, n - 1
      do l = 2, lines - 1
        factor = 1/band(0, l, p)
        band(1:2, l, p) = factor*band(1:2, l, p)
        r(first:last, l, p) = factor*r(first:last, l, p)
      end do
      do below = 1, min(2, n - 1 - p)
        do l = 2, lines - 1
          factor = band(-below, l, p + below)
          band(1 - below, l, p + below) = band(1 - below, l, p + below) - factor*band(1, l, p)
          band(2 - below, l, p + below) = band(2 - below, l, p + below) - factor*band(2, l, p)
          r(first:last, l, p + below) = r(first:last, l, p + below) - factor*r(first:last, l, p)
        end do
      end do
    end do
    ! The boundary's change is zero, so the last lines need no case of their own.
    do p = n - 2, 2, -1
      do l = 2, lines - 1
        r(first:last, l, p) = r(first:last, l, p) - band(1, l, p)*r(first:last, l, p + 1) &
                              - band(2, l, p)*r(first:last, l, p + 2)
      end do
    end do
  end subroutine

  subroutine solve_plane(lines, n, stream, c, r)
    integer, intent(in) :: lines, n
    real(8), intent(in) :: stream(lines, n), c(lines, n)
    real(8), intent(inout) :: r(5, lines, n)
    call solve_lines(lines, n, stream, r, 1, 3)
    call solve_lines(lines, n, stream + c, r, 4, 4)
    call solve_lines(lines, n, stream - c, r, 5, 5)
  end subroutine

  subroutine factorised_step()
    real(8) :: turned(5, ny, nx)
    integer :: i, j, k
    call to_primitive()
    call to_waves(1)
    do k = 2, nz - 1
      do i = 1, nx
        turned(:, :, i) = rhs(:, i, :, k)
      end do
      call solve_plane(ny, nx, transpose(velocity(1, :, :, k)), transpose(sound(:, :, k)), turned)
      do j = 1, ny
        rhs(:, :, j, k) = turned(:, j, :)
      end do
    end do
    call from_waves(1)
    call to_waves(2)
    do k = 2, nz - 1
      call solve_plane(nx, ny, velocity(2, :, :, k), sound(:, :, k), rhs(:, :, :, k))
    end do
    call from_waves(2)
    call to_waves(3)
    do j = 2, ny - 1
      call solve_plane(nx, nz, velocity(3, :, j, :), sound(:, j, :), rhs(:, :, j, :))
    end do
    call from_waves(3)
    call to_conserved()
    u = u + rhs
  end subroutine
end module

module over_relaxation
  use gas
  implicit none
contains
  ! The part of an axis's flux Jacobian whose waves run in the direction `side`, or for 0 the mean of both parts.
  ! Three waves share a speed, so it is a multiple of the identity and a term for each of the two sound waves.
  subroutine split_jacobians(k, axis, side, blocks)
    integer, intent(in) :: k, axis, side
    real(8), intent(out) :: blocks(5, 5, nx, ny)
    real(8) :: normal(3), v(3), c, along, speeds(3), kinetic, right(5, 2), left(5, 2)
    integer :: i, j, m, wave, way
    normal = merge(1, 0, [1, 2, 3] == axis)
    do j = 1, ny
      do i = 1, nx
        v = velocity(:, i, j, k); c = sound(i, j, k); along = v(axis)
        speeds = [along + c, along - c, along]
        speeds = dt/(2*h)*(abs(speeds) + side*speeds) + dt*viscosity/(prandtl*h**2)
        kinetic = 0.5d0*(gamma - 1)*sum(v*v)
        do wave = 1, 2
          way = 3 - 2*wave
          right(:, wave) = [1d0, v + way*c*normal, enthalpy(i, j, k) + way*c*along]
          left(:, wave) = [kinetic - way*c*along, way*c*normal - (gamma - 1)*v, gamma - 1]
          left(:, wave) = left(:, wave)*((speeds(wave) - speeds(3))/(2*c*c))
        end do
        do m = 1, 5
          blocks(:, m, i, j) = right(:, 1)*left(m, 1) + right(:, 2)*left(m, 2)
          blocks(m, m, i, j) = blocks(m, m, i, j) + speeds(3)
        end do
      end do
    end do
  end subroutine

  ! A plane's diagonal blocks as LU factors. Their diagonals are large in subsonic flow, so no row is swapped.
  subroutine factor_diagonal(k, diagonal, part)
    integer, intent(in) :: k
    real(8), intent(out) :: diagonal(5, 5, nx, ny), part(5, 5, nx, ny)
    integer :: i, j, m, column, axis
    diagonal = 0
    do axis = 1, 3
      call split_jacobians(k, axis, 0, part)
      diagonal = diagonal + 2*part
    end do
    do m = 1, 5
      diagonal(m, m, :, :) = diagonal(m, m, :, :) + 1
    end do
    do j = 2, ny - 1
      do i = 2, nx - 1
        do m = 1, 5
          diagonal(m, m, i, j) = 1/diagonal(m, m, i, j)
          diagonal(m + 1:, m, i, j) = diagonal(m + 1:, m, i, j)*diagonal(m, m, i, j)
          do column = m + 1, 5
            diagonal(m + 1:, column, i, j) = diagonal(m + 1:, column, i, j) &
                                             - diagonal(m + 1:, m, i, j)*diagonal(m, column, i, j)
          end do
        end do
      end do
    end do
  end subroutine

  ! One plane of the forward sweep for `side` 1, or of the backward sweep for -1.
  subroutine sweep_plane(k, side, diagonal, blocks)
    integer, intent(in) :: k, side
    real(8), intent(in) :: diagonal(5, 5, nx, ny), blocks(5, 5, nx, ny, 3)
    real(8) :: r(5)
    integer :: i, j, m
    do j = merge(2, ny - 1, side > 0), merge(ny - 1, 2, side > 0), side
      do i = merge(2, nx - 1, side > 0), merge(nx - 1, 2, side > 0), side
        r = 0
        do m = 1, 5
          r = r + blocks(:, m, i - side, j, 1)*rhs(m, i - side, j, k) &
              + blocks(:, m, i, j - side, 2)*rhs(m, i, j - side, k) + blocks(:, m, i, j, 3)*rhs(m, i, j, k - side)
        end do
        r = relaxation*r
        if (side > 0) r = r + rhs(:, i, j, k)
        do m = 1, 4
          r(m + 1:) = r(m + 1:) - diagonal(m + 1:, m, i, j)*r(m)
        end do
        do m = 5, 1, -1
          r(m) = r(m)*diagonal(m, m, i, j)
          r(:m - 1) = r(:m - 1) - diagonal(:m - 1, m, i, j)*r(m)
        end do
        if (side < 0) r = r + rhs(:, i, j, k)
        rhs(:, i, j, k) = r
      end do
    end do
  end subroutine

  subroutine relaxed_step()
    real(8), allocatable :: diagonal(:, :, :, :), blocks(:, :, :, :, :)
    integer :: k, side
    allocate (diagonal(5, 5, nx, ny), blocks(5, 5, nx, ny, 3))
    do side = 1, -1, -2
      do k = merge(2, nz - 1, side > 0), merge(nz - 1, 2, side > 0), side
        call factor_diagonal(k, diagonal, blocks(:, :, :, :, 1))
        call split_jacobians(k, 1, side, blocks(:, :, :, :, 1))
        call split_jacobians(k, 2, side, blocks(:, :, :, :, 2))
        call split_jacobians(k - side, 3, side, blocks(:, :, :, :, 3))
        call sweep_plane(k, side, diagonal, blocks)
      end do
    end do
    u = u + relaxation*(2 - relaxation)*rhs
  end subroutine
end module

program flow
  use residual
  use factorisation
  use over_relaxation
  implicit none
  integer(8), allocatable :: words(:)
  integer(8) :: total
  integer :: n, steps, step, i
  n = argument(1, 40); steps = argument(2, 150)
  if (n < 6 .or. steps < 1) error stop 'usage: flow [points along an edge, at least 6] [steps]'
  call start(n)
  do step = 1, steps
    call find_residual()
    if (mod(step, 50) == 1) print '(a, i6, es14.6)', 'residual at step', step, sqrt(sum(rhs**2)/size(rhs))/dt
    if (mod(step, 3) == 0) then
      call relaxed_step()
    else
      call factorised_step()
    end if
  end do
  if (.not. all(u(1, :, :, :) > 0)) error stop 'the solution has diverged'
  words = transfer(u, [0_8])
  total = 0
  do i = 1, size(words)
    total = ieor(ishftc(total, 7), words(i))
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
end program
