import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.ElementFilter;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * javac, for code whose public class is not named as its file is. Compiles into {@code .classes}, and writes there
 * the name of the class to run: the one with a main method, from the first file if it has one.
 */
public final class Build {
    private static final Path CLASSES = Path.of(".classes");

    public static void main(String[] files) throws Exception {
        Warm.warmUpAndWait("java/sample/Sample.java", (file, output) -> ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", "-d", output, file));
        List<Source> sources = new ArrayList<>();
        for (String file : files) {
            sources.add(new Source(file));
        }
        Files.createDirectories(CLASSES);
        List<String> options = List.of("-d", CLASSES.toString(), "-proc:none", "-parameters");
        JavacTask task = (JavacTask) ToolProvider.getSystemJavaCompiler().getTask(null, null, null, options, null, sources);
        List<String> mains = new ArrayList<>();
        task.addTaskListener(new TaskListener() {
            @Override
            public void finished(TaskEvent event) {
                if (event.getKind() == TaskEvent.Kind.ANALYZE && event.getTypeElement() != null) {
                    List<String> found = new ArrayList<>();
                    findMains(task, event.getTypeElement(), found);
                    boolean isEntry = event.getSourceFile().toUri().equals(sources.get(0).toUri());
                    boolean isPublic = event.getTypeElement().getModifiers().toString().contains("public");
                    mains.addAll(isEntry && (isPublic || mains.isEmpty()) ? 0 : mains.size(), found);
                }
            }
        });
        if (!task.call()) {
            System.exit(1);
        }
        // A harness calls into a library, which needs no main method.
        if (System.getProperty("library") != null) {
            return;
        }
        if (mains.isEmpty()) {
            System.err.println("error: no class has a method `public static void main(String[] args)`");
            System.exit(1);
        }
        Files.writeString(CLASSES.resolve("main"), mains.get(0));
    }

    private static void findMains(JavacTask task, TypeElement type, List<String> found) {
        for (Element member : type.getEnclosedElements()) {
            if (member.getKind() == ElementKind.METHOD && member.getSimpleName().contentEquals("main")) {
                found.add(task.getElements().getBinaryName(type).toString());
            }
        }
        for (TypeElement nested : ElementFilter.typesIn(type.getEnclosedElements())) {
            findMains(task, nested, found);
        }
    }

    private static final class Source extends SimpleJavaFileObject {
        private final String file;

        Source(String file) {
            super(Path.of(file).toUri(), Kind.SOURCE);
            this.file = file;
        }

        @Override
        public String getName() {
            return file;
        }

        @Override
        public boolean isNameCompatible(String name, Kind kind) {
            return !name.endsWith("-info") || super.isNameCompatible(name, kind);
        }

        @Override
        public CharSequence getCharContent(boolean lenient) throws IOException {
            return new String(Files.readAllBytes(Path.of(file)), StandardCharsets.UTF_8);
        }
    }
}
