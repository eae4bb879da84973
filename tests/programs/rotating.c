/* Sets up a view, a light and a rotation for each frame, with no display. */
#include <GL/glu.h>
#include <GL/osmesa.h>
#include <stdio.h>

int main(void) {
    static unsigned char pixels[64 * 64 * 4];
    OSMesaMakeCurrent(OSMesaCreateContext(OSMESA_RGBA, NULL), pixels, GL_UNSIGNED_BYTE, 64, 64);
    float light[] = {1, 0.5f, 1, 0}, matrix[16];
    for (int frame = 0; frame < 200; frame++) {
        glLoadIdentity();
        gluLookAt(0, 0, 5, 0, 0, -1, 0, 1, 0.25);
        glLightfv(GL_LIGHT0, GL_POSITION, light);
        glRotatef(frame, 0, 1, 1);
    }
    glGetFloatv(GL_MODELVIEW_MATRIX, matrix);
    for (int at = 0; at < 16; at++) printf("%a\n", matrix[at]);
}
