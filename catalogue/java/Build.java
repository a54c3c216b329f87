import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.IOException;
import java.io.StringWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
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
    private static final Pattern PACKAGE = Pattern.compile("(?m)^\\s*package\\s+[\\w.]+\\s*;");
    private static final Pattern IMPORT = Pattern.compile("\\bimport\\s+(static\\s+)?[\\w.]+\\*?\\s*;");

    /** The arguments are the source files, and then the caller's options. */
    public static void main(String[] arguments) throws Exception {
        Warm.warmUpAndWait("java/sample/Sample.java", (file, output) -> ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", "-d", output, file));
        List<Source> sources = new ArrayList<>();
        while (sources.size() < arguments.length && !arguments[sources.size()].startsWith("-")) {
            sources.add(new Source(arguments[sources.size()]));
        }
        List<String> options = new ArrayList<>(List.of("-d", CLASSES.toString(), "-proc:none", "-parameters"));
        options.addAll(List.of(arguments).subList(sources.size(), arguments.length));
        Files.createDirectories(CLASSES);
        StringWriter errors = new StringWriter();
        List<String> mains = compile(sources, options, errors);
        if (mains == null && sources.get(0).file.equals("CodeTest.java") && errors.toString().contains("cannot find symbol")) {
            shareImports(sources.get(0), sources.stream().filter(source -> source.file.equals("Code.java")).findAny().orElse(sources.get(0)));
            errors = new StringWriter();
            mains = compile(sources, options, errors);
        }
        System.err.print(errors);
        // A harness calls into a library, which needs no main method.
        if (mains == null || System.getProperty("library") != null) {
            System.exit(mains == null ? 1 : 0);
        }
        if (mains.isEmpty()) {
            System.err.println("error: no class has a method `public static void main(String[] args)`");
            System.exit(1);
        }
        Files.writeString(CLASSES.resolve("main"), mains.get(0));
    }

    /** Gives code and tests the package and the imports that they would have as one file. No line moves. */
    private static void shareImports(Source tests, Source code) {
        String imports = IMPORT.matcher(code.text + tests.text).results().map(MatchResult::group).collect(Collectors.joining());
        String clause = PACKAGE.matcher(code.text).results().map(found -> found.group().strip()).findFirst().orElse("");
        for (Source source : List.of(tests, code)) {
            Matcher own = PACKAGE.matcher(source.text);
            source.text = own.find() ? source.text.substring(0, own.end()) + imports + source.text.substring(own.end()) : clause + imports + source.text;
        }
    }

    /** Returns the classes that have a main method, the likeliest first; or null if there are errors. */
    private static List<String> compile(List<Source> sources, List<String> options, Writer errors) {
        JavacTask task = (JavacTask) ToolProvider.getSystemJavaCompiler().getTask(errors, null, null, options, null, sources);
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
        return task.call() ? mains : null;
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
        private String text;

        Source(String file) throws IOException {
            super(Path.of(file).toUri(), Kind.SOURCE);
            this.file = file;
            text = new String(Files.readAllBytes(Path.of(file)), StandardCharsets.UTF_8);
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
        public CharSequence getCharContent(boolean lenient) {
            return text;
        }
    }
}
