package tollbox;

/** A value that has no form on the other side. */
final class Unfit extends Exception {
    private static final long serialVersionUID = 1;

    Unfit(String message) {
        super(message);
    }
}
