package tollbox;

import java.util.List;
import java.util.function.Consumer;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs JUnit 3, 4 and 5 tests. Compiled only where JUnit is installed. */
public final class JUnit implements Consumer<List<Class<?>>>, TestExecutionListener {
    @Override
    public void accept(List<Class<?>> classes) {
        LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request();
        classes.forEach(kind -> request.selectors(DiscoverySelectors.selectClass(kind)));
        LauncherFactory.create().execute(request.build(), this);
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        Verify.test(test.getDisplayName(), "skip", null);
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        // Only the tests may skip themselves.
        boolean isFromCode = result.getThrowable().filter(error -> Verify.passesThroughCode(error.getStackTrace())).isPresent();
        if (result.getStatus() == TestExecutionResult.Status.FAILED || isFromCode) {
            Verify.test(test.getDisplayName(), "fail", result.getThrowable().orElse(null));
        } else if (test.isTest()) {
            Verify.test(test.getDisplayName(), result.getStatus() == TestExecutionResult.Status.SUCCESSFUL ? "pass" : "skip", null);
        }
    }
}
