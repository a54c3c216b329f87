import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.lang.reflect.Constructor;

/** In a compiler that was started ahead of its job: compiles a sample, so that its classes are loaded, and waits. */
final class Warm {
    interface Compiler {
        void compile(String file, String output) throws Exception;
    }

    private Warm() {}

    static void warmUpAndWait(String sample, Compiler compiler) throws Exception {
        if (System.getenv("TOLLBOX_WAIT") == null) {
            return;
        }
        for (int round = 0; round < 2; round++) {
            compiler.compile(new File("/opt/tollbox", sample).getPath(), "/tmp/warm-up");
        }
        // The channel is a socket, which cannot be opened by its path.
        Constructor<FileDescriptor> byNumber = FileDescriptor.class.getDeclaredConstructor(int.class);
        byNumber.setAccessible(true);
        FileDescriptor channel = byNumber.newInstance(3);
        new FileOutputStream(channel).write('!');
        new FileInputStream(channel).read();
    }
}
